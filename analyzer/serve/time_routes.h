/* The answers about time and threads. None of them stops a thread. */
#ifndef HEAPPROF_SERVE_TIME_ROUTES_H
#define HEAPPROF_SERVE_TIME_ROUTES_H

#include "serve/http.h"
#include "target/family.h"

struct time_routes {
    struct family *family;
    _Atomic int sampling; /* requests */
};

/* Returns false if the path is not one of these routes. */
bool time_routes_answer(struct time_routes *routes, struct http_exchange *exchange);

#endif

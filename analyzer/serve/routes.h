/* The answer to each path that the service has. */
#ifndef HEAPPROF_SERVE_ROUTES_H
#define HEAPPROF_SERVE_ROUTES_H

#include "serve/http.h"
#include "target/family.h"

struct routes {
    struct family *family;
    _Atomic int waiting; /* requests that are waiting out their `seconds` */
};

/* The handler's context is a struct routes. */
http_handler routes_answer;

#endif

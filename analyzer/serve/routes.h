/* What `serve` and `run --http` answer. */
#ifndef HEAPPROF_SERVE_ROUTES_H
#define HEAPPROF_SERVE_ROUTES_H

#include "cli/options.h"
#include "serve/http.h"
#include "target/family.h"

/* Names are shared by all threads, and each request ends by forgetting them. So while a server
 * runs, any other work must be between these two, and keep no name beyond them. */
void endpoints_lock(void);
void endpoints_unlock(void);

/* All zeros is ready. */
struct endpoints {
    const struct request *request;
    struct debug_search search;
    struct family family;
    _Atomic int waiting;
};

bool endpoints_prepare(struct endpoints *endpoints, const struct request *request, pid_t root);
/* Its context is the endpoints. */
http_handler endpoints_answer;

#endif

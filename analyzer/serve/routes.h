/* The answer to each path that the service has. */
#ifndef HEAPPROF_SERVE_ROUTES_H
#define HEAPPROF_SERVE_ROUTES_H

#include "serve/http.h"
#include "serve/scrape_series.h"
#include "serve/time_routes.h"

struct routes_series {
    pid_t pid; /* 0 for the whole family */
    struct scrape_series series;
};

struct routes {
    struct family *family;
    struct time_routes time;
    _Atomic int waiting;                  /* requests that are waiting out their `seconds` */
    VECTOR(struct routes_series) scraped; /* the family's lock guards this */
};

/* The handler's context is a struct routes. */
http_handler routes_answer;

void routes_free(struct routes *routes);

#endif

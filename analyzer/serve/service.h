/* The HTTP service of `serve` and `run --http`: a server that answers about a family of processes.
 */
#ifndef HEAPPROF_SERVE_SERVICE_H
#define HEAPPROF_SERVE_SERVICE_H

#include "serve/routes.h"

struct service {
    struct family family;
    struct routes routes;
    struct http_server *server; /* NULL unless it is listening */
};

/* `search` must outlive the service. `root` can be changed until service_start. */
void service_open(struct service *service, pid_t root, const struct debug_search *search);
/* Connections wait from here until service_start. */
bool service_listen(struct service *service, const char *address);
bool service_start(struct service *service);
/* Waits for the requests in progress. It does nothing if the service is not listening. */
void service_stop(struct service *service);
void service_close(struct service *service);

/* Serves at `address` until all the processes have ended, or SIGINT or SIGTERM comes. */
bool service_run(struct service *service, const char *address);

#endif

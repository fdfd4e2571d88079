/* An HTTP server for GET requests. Each connection has a thread, so none holds up another. */
#ifndef HEAPPROF_SERVE_HTTP_H
#define HEAPPROF_SERVE_HTTP_H

#include "support/file.h"

#define HTTP_MOST_CONNECTIONS 256
#define HTTP_LARGEST_REQUEST (16 << 10)
#define HTTP_IDLE_SECONDS 30

struct http_exchange {
    const char *path;
    /* The handler fills in these three as its answer. */
    unsigned status;
    const char *type;
    FILE *body;
    const char *file_name; /* if it sets this, a browser saves the answer; it needs no quoting */
    struct MHD_Connection *connection;
    struct http_server *server;
};

typedef void http_handler(struct http_exchange *exchange, void *context);

/* `address` is HOST:PORT, or a port of 127.0.0.1. Says on stderr where it listens. Returns NULL on
 * failure. Connections wait until http_start. */
struct http_server *http_listen(const char *address);
bool http_start(struct http_server *server, http_handler *handler, void *context);
/* Waits for the handlers that are running, and frees the server. */
void http_stop(struct http_server *server);

/* Returns the value of a query parameter, or NULL if the query lacks it. */
const char *http_parameter(const struct http_exchange *exchange, const char *name);
/* Makes the answer an error in the form that pprof shows. */
void http_refuse(struct http_exchange *exchange, unsigned status, const char *message);
bool http_has_client_left(const struct http_exchange *exchange);
bool http_is_stopping(const struct http_exchange *exchange);
/* Waits for `seconds`. Returns false if the client left or the server is stopping. */
bool http_wait(const struct http_exchange *exchange, unsigned seconds);

#endif

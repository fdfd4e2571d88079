#include "serve/http.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/system.h"
#include "base/text.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/temp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"
#define PLAIN_TEXT "text/plain; charset=utf-8"
/* A server that is stopping waits this long for the answers that are under way to be sent. */
#define LAST_ANSWERS (2 * CLOCK_SECOND)

struct http_server {
    int socket;
    bool on_loopback;
    atomic_bool stopping;
    _Atomic int unanswered; /* requests */
    struct MHD_Daemon *daemon;
    http_handler *handler;
    void *context;
};

/* Copies the host of "host:port" or "[host]:port", and returns the port, or NULL. */
static const char *split_address(const char *address, char *host, size_t capacity) {
    const char *bracket = address[0] == '[' ? strchr(address, ']') : NULL;
    const char *colon = strchr(bracket ? bracket : address, ':');
    const char *start = address + (bracket != NULL);
    const char *end = bracket ? bracket : colon ? colon : address + strlen(address);
    snprintf(host, capacity, "%.*s", (int)(end - start), start);
    return colon ? colon + 1 : NULL;
}

static bool is_loopback(const char *host) {
    struct in_addr old;
    struct in6_addr new;
    return text_same_word(host, "localhost") ||
           (inet_pton(AF_INET, host, &old) == 1 && ntohl(old.s_addr) >> 24 == 127) ||
           (inet_pton(AF_INET6, host, &new) == 1 && IN6_IS_ADDR_LOOPBACK(&new));
}

static int bind_to(const char *address) {
    char host[NI_MAXHOST];
    uint64_t number;
    const char *port = split_address(address, host, sizeof host);
    if (!quantity_parse_count(port ? port : address, &number) || number > UINT16_MAX) {
        error_record("expected HOST:PORT or a port, such as " LOOPBACK ":6060");
        return -1;
    }
    struct addrinfo *found;
    int error =
        getaddrinfo(port && *host && strcmp(host, "localhost") != 0 ? host : LOOPBACK,
                    port ? port : address, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0) {
        error_record("%s", gai_strerror(error));
        return -1;
    }
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, found->ai_addr, found->ai_addrlen) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        error_record("%s. Choose another with --http.", strerror(errno));
        if (listener >= 0) {
            close(listener);
        }
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}

struct http_server *http_listen(const char *address) {
    int listener = bind_to(address);
    if (listener < 0) {
        error_record("cannot listen on %s: %s", address, error_text());
        return NULL;
    }
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(listener, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    struct http_server *server = NEW(struct http_server, 1);
    server->socket = listener;
    server->on_loopback = is_loopback(host);
    error_warn(strchr(host, ':') ? "serving http://[%s]:%s/" : "serving http://%s:%s/", host, port);
    if (!server->on_loopback) {
        error_warn("warning: anyone who can reach that address "
                   "can read the program's function names and paths. "
                   "There is no password.");
    }
    return server;
}

const char *http_parameter(const struct http_exchange *exchange, const char *name) {
    const char *value = NULL;
    return MHD_lookup_connection_value_n(exchange->connection, MHD_GET_ARGUMENT_KIND, name,
                                         strlen(name), &value, NULL) == MHD_YES
               ? value ? value : ""
               : NULL;
}

void http_refuse(struct http_exchange *exchange, unsigned status, const char *message) {
    char escaped[2048];
    printable_escape(escaped, sizeof escaped, message);
    exchange->status = status;
    exchange->type = PLAIN_TEXT;
    fprintf(exchange->body, "%s\n", escaped);
}

static bool leaves_within(const struct http_exchange *exchange, int milliseconds) {
    struct pollfd client = {
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
            ->connect_fd,
        POLLRDHUP};
    return poll(&client, 1, milliseconds) > 0;
}

bool http_has_client_left(const struct http_exchange *exchange) {
    return leaves_within(exchange, 0);
}

bool http_is_stopping(const struct http_exchange *exchange) {
    return exchange->server->stopping;
}

bool http_wait(const struct http_exchange *exchange, unsigned seconds) {
    uint64_t end = clock_monotonic() + seconds * CLOCK_SECOND;
    for (uint64_t now; (now = clock_monotonic()) < end;) {
        uint64_t left = (end - now) / CLOCK_MILLISECOND + 1;
        if (http_is_stopping(exchange) || leaves_within(exchange, left < 200 ? (int)left : 200)) {
            return false;
        }
    }
    return true;
}

/* A web page can point a name of its own at 127.0.0.1, and then read what we serve. */
static bool has_foreign_host(const struct http_exchange *exchange) {
    const char *header =
        MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    char host[NI_MAXHOST];
    split_address(header ? header : LOOPBACK, host, sizeof host);
    return exchange->server->on_loopback && !is_loopback(host);
}

/* NOLINTBEGIN(readability-non-const-parameter): libmicrohttpd sets the signature. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    /* NOLINTEND(readability-non-const-parameter) */
    (void)version, (void)upload, (void)upload_size;
    struct http_server *server = context;
    server->unanswered += !*state;
    *state = server;
    char *body;
    size_t size;
    struct http_exchange exchange = {path, MHD_HTTP_OK, PLAIN_TEXT, open_memstream(&body, &size),
                                     NULL, connection,  server};
    if (!exchange.body) {
        return MHD_NO;
    }
    if (has_foreign_host(&exchange)) {
        http_refuse(&exchange, MHD_HTTP_FORBIDDEN,
                    "This server answers only to localhost and " LOOPBACK ".");
    } else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        http_refuse(&exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET is served.");
    } else {
        server->handler(&exchange, server->context);
    }
    fclose(exchange.body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        temp_release();
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, exchange.type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (exchange.status == MHD_HTTP_OK && exchange.file_name) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                                temp_format("attachment; filename=\"%s\"", exchange.file_name));
    }
    if (exchange.status != MHD_HTTP_OK) {
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    }
    enum MHD_Result result = MHD_queue_response(connection, exchange.status, response);
    MHD_destroy_response(response);
    temp_release();
    return result;
}

static void note_answered(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode cause) {
    (void)connection, (void)cause;
    ((struct http_server *)context)->unanswered -= *state != NULL;
    *state = NULL;
}

bool http_start(struct http_server *server, http_handler *handler, void *context) {
    server->handler = handler;
    server->context = context;
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
        MHD_OPTION_LISTEN_SOCKET, server->socket, MHD_OPTION_CONNECTION_LIMIT,
        HTTP_MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_LARGEST_REQUEST,
        MHD_OPTION_CONNECTION_TIMEOUT, HTTP_IDLE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED,
        note_answered, server, MHD_OPTION_END);
    return server->daemon || FAIL("cannot start the HTTP server");
}

void http_stop(struct http_server *server) {
    server->stopping = true;
    uint64_t deadline = clock_monotonic() + LAST_ANSWERS;
    while (server->unanswered > 0 && clock_monotonic() < deadline) {
        system_sleep(CLOCK_MILLISECOND);
    }
    if (server->daemon) {
        MHD_stop_daemon(server->daemon);
    } else {
        close(server->socket);
    }
    free(server);
}

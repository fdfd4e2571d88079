#include "serve/service.h"

#include "support/error.h"
#include "target/bypass.h"

#include <malloc.h>
#include <signal.h>

void service_open(struct service *service, pid_t root, const struct debug_search *search) {
    *service =
        (struct service){.family = {.root = root,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .symbolizer = {.search = search, .skips_runtimes = true}},
                         .routes = {.family = &service->family}};
}

bool service_listen(struct service *service, const char *address) {
    /* The threads take turns, so a malloc arena for each would only hold memory. */
    mallopt(M_ARENA_MAX, 1);
    return (service->server = http_listen(address));
}

bool service_start(struct service *service) {
    return http_start(service->server, routes_answer, &service->routes);
}

void service_stop(struct service *service) {
    if (service->server) {
        http_stop(service->server);
        service->server = NULL;
    }
}

void service_close(struct service *service) {
    service_stop(service);
    routes_free(&service->routes);
    family_free(&service->family);
}

/* Tries to read each process, and says so if its profile is empty for a reason. Returns how many
 * are running and cannot be read. It records the error of the first, or else that of the root. */
static size_t count_unreadable(pid_t root) {
    pid_vector pids = {0};
    VECTOR_PUSH(pids, root);
    proc_add_descendants(&pids);
    const char *error = "";
    size_t unreadable = 0;
    FOR_EACH (pid, pids) {
        struct ledger_copy copy = {0};
        struct proc_status status;
        enum proc_outcome outcome = proc_copy_ledger(*pid, false, &copy);
        bool is_unreadable = outcome == PROC_FAILED && proc_read_status(*pid, &status);
        if (*pid == root || (is_unreadable && unreadable == 0)) {
            error = temp_copy(error_text());
        }
        unreadable += is_unreadable;
        const char *why_empty =
            outcome == PROC_COPIED ? bypass_explain_emptiness(*pid, &copy) : NULL;
        if (why_empty) {
            error_warn("process %d: %s", *pid, why_empty);
        }
        ledger_copy_free(&copy);
    }
    free(pids.items);
    error_record("%s", error);
    return unreadable;
}

bool service_run(struct service *service, const char *address) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    struct family *family = &service->family;
    if (!family_refresh(family, false)) {
        /* The family's own error is about whichever descendant it tried last. */
        count_unreadable(family->root);
        return false;
    }
    if (!service_listen(service, address)) {
        return false;
    }
    size_t unreadable = count_unreadable(family->root);
    if (unreadable > 0) {
        error_warn("the answers leave out %zu of the processes, such as %s", unreadable,
                   error_text());
    }
    if (!service_start(service)) {
        return false;
    }
    for (bool alive = true;
         alive && sigtimedwait(&stops, NULL, &(struct timespec){.tv_sec = 1}) < 0;) {
        pthread_mutex_lock(&family->lock);
        if (!(alive = family_is_alive(family))) {
            error_warn("process %d has ended", family->root);
        }
        pthread_mutex_unlock(&family->lock);
    }
    return true;
}

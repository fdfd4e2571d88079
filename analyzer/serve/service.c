#include "serve/service.h"

#include "support/error.h"

#include <malloc.h>
#include <signal.h>

void service_open(struct service *service, pid_t root, const struct debug_search *search) {
    *service = (struct service){.routes = {&service->family, {&service->family}}};
    family_open(&service->family, root, search);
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

bool service_run(struct service *service, const char *address) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    struct family *family = &service->family;
    if (!family_refresh(family, false)) {
        return family_take_first_look(family);
    }
    if (!service_listen(service, address)) {
        return false;
    }
    family_take_first_look(family);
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

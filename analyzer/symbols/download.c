#include "symbols/download.h"

#include "base/clock.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/progress.h"
#include "support/temp.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* A server may need some seconds to take a file out of a package. */
#define LONGEST_SILENCE_SECONDS 15

/* Only one thread at a time fetches. */
static struct {
    bool has_tried_to_load, has_stalled;
    void *client;
    int (*find)(void *client, const char *id, int size, char **path);
    long received;
    uint64_t last_received;
} server;

struct wish {
    char *id;
    char *path; /* NULL unless it has arrived */
};

static struct {
    bool is_chosen;
    pthread_mutex_t lock; /* for the next two, and for changes to the last two */
    VECTOR(struct wish) wishes;
    size_t answered;
    atomic_bool is_working;
    atomic_size_t fetched;
} background = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* libdebuginfod calls this about once a second, and gives up if it returns 1. */
static int watch_progress(void *client, long received, long total) {
    (void)client, (void)total;
    uint64_t now = clock_monotonic();
    if (received > 0 && received != server.received) {
        server.received = received;
        server.last_received = now;
    }
    server.has_stalled |= now - server.last_received > LONGEST_SILENCE_SECONDS * CLOCK_SECOND;
    return server.has_stalled;
}

/* libdebuginfod is loaded only on demand: with curl behind it, it takes longer to load than most
 * commands take to run. */
static void load_client(void) {
    server.has_tried_to_load = true;
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    void (*watch)(void *, int (*)(void *, long, long)) =
        library ? dlsym(library, "debuginfod_set_progressfn") : NULL;
    server.find = library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
    if (!begin || !watch || !server.find || !(server.client = begin())) {
        error_warn("DEBUGINFOD_URLS is ignored: libdebuginfod.so.1 is not installed");
    } else if (!getenv("DEBUGINFOD_TIMEOUT")) {
        watch(server.client, watch_progress);
    }
}

/* The caller frees the path, which is NULL if there is no file. */
static char *fetch(const char *id) {
    if (!server.has_tried_to_load) {
        load_client();
    }
    if (!server.client || server.has_stalled) {
        return NULL;
    }
    server.last_received = clock_monotonic();
    char *path = NULL;
    int descriptor = server.find(server.client, id, 0, &path);
    if (descriptor >= 0) {
        close(descriptor);
    } else if (server.has_stalled) {
        error_warn(
            "debuginfod has sent nothing for %d seconds, so some source lines may be missing. "
            "Unset DEBUGINFOD_URLS, or set DEBUGINFOD_TIMEOUT to wait longer.",
            LONGEST_SILENCE_SECONDS);
    }
    return descriptor >= 0 ? path : NULL;
}

static void *fetch_wishes(void *unused) {
    pthread_mutex_lock(&background.lock);
    while (background.answered < background.wishes.count) {
        const char *id = background.wishes.items[background.answered].id;
        pthread_mutex_unlock(&background.lock);
        char *path = fetch(id);
        pthread_mutex_lock(&background.lock);
        background.wishes.items[background.answered++].path = path;
        background.fetched += path != NULL;
    }
    background.is_working = false;
    pthread_mutex_unlock(&background.lock);
    return unused;
}

static const char *wish_for(const char *id) {
    FOR_EACH (wish, background.wishes) {
        if (strcmp(wish->id, id) == 0) {
            return wish->path;
        }
    }
    VECTOR_PUSH(background.wishes, {memory_copy_text(id)});
    pthread_t thread;
    if (!background.is_working && pthread_create(&thread, NULL, fetch_wishes, NULL) == 0) {
        pthread_detach(thread);
        background.is_working = true;
    }
    return NULL;
}

const char *download_debug_file(const char *id, const char *subject) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers) {
        return "";
    }
    if (background.is_chosen) {
        pthread_mutex_lock(&background.lock);
        const char *path = temp_copy(wish_for(id));
        pthread_mutex_unlock(&background.lock);
        return path;
    }
    progress_show("Asking debuginfod for", subject, 0, 0);
    char *fetched = fetch(id);
    const char *path = temp_copy(fetched);
    free(fetched);
    return path;
}

void download_in_background(void) {
    background.is_chosen = true;
}

bool download_is_under_way(void) {
    return background.is_working;
}

size_t download_count(void) {
    return background.fetched;
}

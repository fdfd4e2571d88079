#include "symbols/download.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/progress.h"
#include "support/temp.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* A server may need some seconds to take a file out of a package. */
#define LONGEST_SILENCE_SECONDS 15

struct wish {
    char *id;
    char *path; /* NULL unless it has arrived */
};

static struct {
    pthread_mutex_t lock; /* for the next two, and for changes to the two after them */
    VECTOR(struct wish) wishes;
    size_t answered;
    atomic_bool is_working;
    atomic_size_t arrived;
    _Atomic uint64_t last_heard; /* on the monotonic clock */
    atomic_bool nobody_waits;
} downloads = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int note_progress(void *client, long received, long total) {
    (void)client, (void)total;
    static long last_received;
    /* Until the server answers, this number is no count of bytes, and rises by one each time. */
    if (received > last_received + 1) {
        downloads.last_heard = clock_monotonic();
    }
    last_received = received;
    return 0;
}

/* libdebuginfod is loaded only on demand: with curl behind it, it takes longer to load than most
 * commands take to run. The caller frees the path, which is NULL if there is no file. */
static char *fetch(const char *id) {
    static int (*find)(void *client, const char *id, int size, char **path);
    static void *client;
    static bool tried;
    if (!tried) {
        tried = true;
        void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
        void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
        void (*watch)(void *client, int (*)(void *, long, long)) =
            library ? dlsym(library, "debuginfod_set_progressfn") : NULL;
        find = library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
        if (begin && watch && find && (client = begin())) {
            watch(client, note_progress);
        } else {
            error_warn("DEBUGINFOD_URLS is ignored: libdebuginfod.so.1 is not installed");
        }
    }
    char *path = NULL;
    int descriptor = client ? find(client, id, 0, &path) : -1;
    if (descriptor < 0) {
        return NULL;
    }
    close(descriptor);
    return path;
}

static void *fetch_wishes(void *unused) {
    /* The thread starts during a look-up, when SIGBUS is not blocked. See elf_guard.h. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_mutex_lock(&downloads.lock);
    while (downloads.answered < downloads.wishes.count) {
        const char *id = downloads.wishes.items[downloads.answered].id;
        pthread_mutex_unlock(&downloads.lock);
        char *path = fetch(id);
        pthread_mutex_lock(&downloads.lock);
        downloads.wishes.items[downloads.answered++].path = path;
        downloads.arrived += path != NULL;
    }
    downloads.is_working = false;
    pthread_mutex_unlock(&downloads.lock);
    return unused;
}

static const struct wish *find_or_add_wish(const char *id) {
    FOR_EACH (wish, downloads.wishes) {
        if (strcmp(wish->id, id) == 0) {
            return wish;
        }
    }
    VECTOR_PUSH(downloads.wishes, {memory_copy_text(id)});
    pthread_t thread;
    if (!downloads.is_working && pthread_create(&thread, NULL, fetch_wishes, NULL) == 0) {
        pthread_detach(thread);
        downloads.is_working = true;
    }
    return &downloads.wishes.items[downloads.wishes.count - 1];
}

static const char *wish_for(const char *id) {
    pthread_mutex_lock(&downloads.lock);
    const char *path = temp_copy(find_or_add_wish(id)->path);
    pthread_mutex_unlock(&downloads.lock);
    return path;
}

static void wait_for_server(const char *subject) {
    bool has_own_limit = getenv("DEBUGINFOD_TIMEOUT") != NULL;
    downloads.last_heard = clock_monotonic();
    while (downloads.is_working && !downloads.nobody_waits) {
        progress_show("Asking debuginfod for", subject, 0, 0);
        system_sleep(CLOCK_MILLISECOND);
        uint64_t deadline = downloads.last_heard + LONGEST_SILENCE_SECONDS * CLOCK_SECOND;
        if (!has_own_limit && clock_monotonic() > deadline) {
            error_warn(
                "debuginfod has sent nothing for %d seconds, so some source lines may be missing. "
                "Unset DEBUGINFOD_URLS, or set DEBUGINFOD_TIMEOUT to wait longer.",
                LONGEST_SILENCE_SECONDS);
            download_stop_waiting();
        }
    }
}

const char *download_debug_file(const char *id, const char *subject) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers) {
        return "";
    }
    wish_for(id);
    wait_for_server(subject);
    return wish_for(id);
}

void download_stop_waiting(void) {
    downloads.nobody_waits = true;
}

bool download_is_under_way(void) {
    return downloads.is_working;
}

size_t download_count(void) {
    return downloads.arrived;
}

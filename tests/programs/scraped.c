/* Processes for a scraper to follow. They take orders on their input, one to a line, and answer
 * each with "done". */
#define QUICK_TO_LEARN
#include "many_sites.h"
#include "scenario.h"

MALLOC_SITE(held)
MALLOC_SITE(latecomer)

static int is_late;
static void *allocate_below(unsigned depth, unsigned site, size_t size);

SITE void *left(unsigned depth, unsigned site, size_t size) {
    return allocate_below(depth, site, size);
}

SITE void *right(unsigned depth, unsigned site, size_t size) {
    return allocate_below(depth, site, size);
}

/* Each number is a stack of its own, if it is below SITE_COUNT << depth. */
static inline __attribute__((always_inline)) void *allocate_below(unsigned depth, unsigned site,
                                                                  size_t size) {
    return depth == 0
               ? (is_late ? latecomer(size) : allocate_at(site, size))
               : (site & SITE_COUNT ? left : right)(
                     depth - 1, site % SITE_COUNT + site / (2 * SITE_COUNT) * SITE_COUNT, size);
}

/* This reads without stdio's buffer, which would be in the profile. */
static int read_order(char *verb, unsigned long numbers[4]) {
    char line[128] = "";
    for (size_t i = 0; i < sizeof line - 1 && (i == 0 || line[i - 1] != '\n'); i++) {
        if (read(STDIN_FILENO, line + i, 1) != 1) {
            return 0;
        }
    }
    *verb = line[0];
    char *next = line + 1;
    for (int i = 0; i < 4; i++) {
        numbers[i] = strtoul(next, &next, 0);
    }
    return 1;
}

SCENARIO(obey) {
    char verb;
    unsigned long numbers[4];
    for (say("done"); read_order(&verb, numbers); say("done")) {
        if (verb == 'k' || verb == 't') { /* keep or throw away: first, count, size and depth */
            for (unsigned long i = 0; i < numbers[1]; i++) {
                void *block = left((unsigned)numbers[3], (unsigned)(numbers[0] + i), numbers[2]);
                free(verb == 't' ? block : NULL);
            }
        } else if (verb == 'l') { /* size and depth */
            is_late = 1;
            left((unsigned)numbers[1], 0, numbers[0]);
            is_late = 0;
        } else if (verb == 'r') {
            heapprof_set_rate(numbers[0]);
        }
    }
}

SCENARIO(worker) {
    held(CERTAIN);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    say(pid);
    pause();
}

/* Starts each program that a line names as a worker. It allocates nothing itself. */
SCENARIO(spawn) {
    signal(SIGCHLD, SIG_IGN);
    char path[4096];
    for (ssize_t length; (length = read(STDIN_FILENO, path, sizeof path)) > 0;) {
        path[length - 1] = '\0';
        if (fork() == 0) {
            CHECK(execl(path, path, "worker", NULL) == 0);
        }
    }
}

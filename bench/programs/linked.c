/* linked MIB cloning|copying: holds that much in small linked blocks. For each line of input it
 * prints the longest time, in seconds, for which it has not run since the last. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#define LISTS 4096
#define CHUNK_HEADER 8

static void *volatile lists[LISTS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Each block joins a list at random, so that neighbours in a list are far apart in memory. */
static void fill(long mebibytes) {
    uint32_t random = 1;
    for (long held = 0, size; held < mebibytes << 20; held += size + CHUNK_HEADER) {
        random = random * 1664525 + 1013904223;
        size = 24 + 16 * (random >> 29);
        void **block = calloc(1, (size_t)size);
        if (!block) {
            abort();
        }
        *block = lists[(random >> 12) % LISTS];
        lists[(random >> 12) % LISTS] = block;
    }
}

/* A scan clones no process that has a filter, whatever that allows. */
static void add_filter(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) != 0) {
        abort();
    }
}

int main(int count, char **words) {
    if (count != 3) {
        return 2;
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    fill(strtol(words[1], NULL, 10));
    if (strcmp(words[2], "copying") == 0) {
        add_filter();
    }
    for (double longest = 0, last = now();;) {
        int has_line = poll(&(struct pollfd){0, POLLIN}, 1, 1) > 0;
        double time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
        if (has_line) {
            if (getchar() == EOF) {
                return 0;
            }
            printf("%f\n", longest);
            fflush(stdout);
            longest = 0;
        }
    }
}

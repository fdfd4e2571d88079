/* dumping series COUNT: writes that many dumps of itself.
 * dumping processes COUNT: starts that many short processes, each of which writes one.
 *
 * The dumps are named 00000.pb.gz and so on. All draw on the same 1,024 stacks. */
#include <heapprof.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEVELS 10
#define STACKS (1U << LEVELS)
#define CACHED 1024
#define BLOCKS_OF_A_PROCESS 200
#define BLOCKS_BETWEEN_DUMPS 50

static void *cache[CACHED];
static void *volatile leaked;

static void *descend(unsigned path, int level, size_t size);

static __attribute__((noinline)) void *left(unsigned path, int level, size_t size) {
    return descend(path, level, size);
}

/* This differs from `left`, or the compiler would make them one. */
static __attribute__((noinline)) void *right(unsigned path, int level, size_t size) {
    return leaked = descend(path, level, size);
}

static __attribute__((noinline)) void *descend(unsigned path, int level, size_t size) {
    return level == 0 ? malloc(size) : (path & 1 ? left : right)(path >> 1, level - 1, size);
}

static void work_and_dump(int blocks, unsigned number) {
    for (unsigned seed = number; blocks-- > 0;) {
        void **slot = &cache[rand_r(&seed) % CACHED];
        free(*slot);
        *slot = descend((unsigned)rand_r(&seed) % STACKS, LEVELS, 65 + (size_t)rand_r(&seed) % 64);
    }
    leaked = malloc(10000);
    char name[32];
    snprintf(name, sizeof name, "%05u.pb.gz", number);
    if (heapprof_dump(name) != 0) {
        _exit(1);
    }
}

int main(int count, char **words) {
    if (count != 3) {
        return 2;
    }
    bool is_series = strcmp(words[1], "series") == 0;
    int status = 0;
    for (unsigned number = 0; number < strtoul(words[2], NULL, 10) && status == 0; number++) {
        if (is_series) {
            work_and_dump(number == 0 ? 4 * CACHED : BLOCKS_BETWEEN_DUMPS, number);
        } else if (fork() == 0) {
            work_and_dump(BLOCKS_OF_A_PROCESS, number);
            _exit(0);
        } else {
            wait(&status);
        }
    }
    return status != 0;
}

/* Writes many dumps, named 00000.pb.gz and so on, that have the same few hundred stacks. Link with
 * -rdynamic. */
#include "fake_clock.h"
#include "scenario.h"

#define LEVELS 7
#define STEPS 40

static void *volatile kept;

SITE void *descend(unsigned path, int level);

SITE void *left(unsigned path, int level) {
    return descend(path, level);
}

SITE void *right(unsigned path, int level) {
    return kept = descend(path, level);
}

void *descend(unsigned path, int level) {
    return level == 0 ? malloc(100) : (path & 1 ? left : right)(path >> 1, level - 1);
}

SITE void fill_table(void) {
    for (unsigned path = 0; path < 1U << LEVELS; path++) {
        kept = descend(path, LEVELS);
    }
}

SITE void *helper(void) {
    return malloc(1000);
}

SITE void leak(void) {
    kept = helper();
}

SITE void load_settings(void) {
    for (int i = 0; i < STEPS; i++) {
        kept = helper();
    }
}

SITE void in_brief_workers(void) {
    kept = malloc(500);
}

static void dump(long number) {
    char name[32];
    snprintf(name, sizeof name, "%05ld.pb.gz", number);
    CHECK(heapprof_dump(name) == 0);
}

/* Leaks 1,000 bytes before each dump. */
SCENARIO(series) {
    fill_table();
    load_settings();
    for (long number = 0; number < number_argument(0); number++) {
        elapsed += SECOND;
        leak();
        dump(number);
    }
}

/* Every fourth worker lives for 8 ms. The others live 4 to 12 seconds, and leak 40,000 bytes. */
static void work(long number) {
    fill_table();
    load_settings();
    for (int step = 0; step < STEPS; step++) {
        if (number % 4 == 3) {
            elapsed += MILLISECOND / 5;
            in_brief_workers();
        } else {
            elapsed += (100 + number * 37 % 200) * MILLISECOND;
            leak();
        }
    }
    dump(number);
}

SCENARIO(processes) {
    for (long number = 0; number < number_argument(0); number++) {
        elapsed += MILLISECOND;
        pid_t child = fork();
        if (child == 0) {
            work(number);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

/* Patterns of allocation that catch a biased sampler. */
#include "scenario.h"

#define RATE (512 * KIB)

MALLOC_SITE(size_16)
MALLOC_SITE(size_200)
MALLOC_SITE(size_4096)
MALLOC_SITE(size_100000)
MALLOC_SITE(size_524288)
MALLOC_SITE(size_614400)
MALLOC_SITE(size_2097152)
MALLOC_SITE(size_8388608)
MALLOC_SITE(mixed)

static void churn(void *(*site)(size_t), size_t size, size_t count) {
    while (count-- > 0) {
        free(site(size));
    }
}

/* Takes the count for each site, and then those of the mixed site's small and large blocks. */
SCENARIO(sizes) {
    void *(*const sites[])(size_t) = {size_16,     size_200,    size_4096,    size_100000,
                                      size_524288, size_614400, size_2097152, size_8388608};
    const size_t sizes[] = {16, 200, 4096, 100000, 524288, 614400, 2097152, 8388608};
    for (int i = 0; i < 8; i++) {
        churn(sites[i], sizes[i], (size_t)number_argument(i));
    }
    for (long i = 0; i < number_argument(9); i++) {
        churn(mixed, 16, (size_t)(number_argument(8) / number_argument(9)));
        churn(mixed, 8 * MIB, 1);
    }
}

MALLOC_SITE(first_in_cycle)
MALLOC_SITE(second_in_cycle)
MALLOC_SITE(third_in_cycle)

/* A sampler with a fixed gap would always hit the same one. */
SCENARIO(cycle_of_one_period) {
    for (int i = 0; i < 20000; i++) {
        free(first_in_cycle(RATE / 8));
        free(second_in_cycle(RATE / 8 * 3));
        free(third_in_cycle(RATE / 2));
    }
}

MALLOC_SITE(in_short_thread)

static void *allocate_little(void *unused) {
    churn(in_short_thread, 4 * KIB, 8);
    return unused;
}

SCENARIO(short_threads) {
    for (int i = 0; i < 10000 / 4; i++) {
        run_threads(4, allocate_little);
    }
}

MALLOC_SITE(in_child)

/* Prints what each child estimates that it allocated. */
SCENARIO(short_children) {
    for (int i = 0; i < 400; i++) {
        pid_t child = fork();
        if (child == 0) {
            in_child(RATE / 2);
            dprintf(STDOUT_FILENO, "%lu\n", current_stats().alloc_space);
            _exit(0);
        }
        expect_success(child);
    }
}

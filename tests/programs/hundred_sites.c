/* A hundred functions, site_00 to site_99, whose blocks the tests know. The last digit gives the
 * size, and the first how many samples the site can expect. Build with GROWN to have site_72
 * allocate 30% more. */
#include "scenario.h"

#include <math.h>

/* clang-format off */
#define TEN(X, first)                                                                              \
    X(first##0) X(first##1) X(first##2) X(first##3) X(first##4)                                    \
    X(first##5) X(first##6) X(first##7) X(first##8) X(first##9)
#define HUNDRED(X)                                                                                 \
    TEN(X, 0) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4)                                              \
    TEN(X, 5) TEN(X, 6) TEN(X, 7) TEN(X, 8) TEN(X, 9)
/* clang-format on */

/* A site is static and one argument never varies, so that gcc makes a clone with a suffix. */
#define DEFINE(number)                                                                             \
    static __attribute__((noinline)) void site_##number(size_t size, long count, int flag) {       \
        while (count-- > 0) {                                                                      \
            void *volatile block = malloc(size + (size_t)flag * 1##number);                        \
            free(block);                                                                           \
        }                                                                                          \
        __asm__ volatile("" ::"i"(1##number));                                                     \
    }
HUNDRED(DEFINE)

static const size_t SIZES[] = {2000,  3000,   5000,   10000,  20000,
                               50000, 100000, 200000, 400000, 1500000};
static const double SAMPLES[] = {1, 3, 8, 20, 25, 40, 100, 1000, 200, 300};

static long count_of(int site) {
    double count = ceil(SAMPLES[site / 10] / -expm1(-(double)SIZES[site % 10] / (512 * KIB)));
#ifdef GROWN
    count *= site == 72 ? 1.3 : 1;
#endif
    return (long)count;
}

/* Prints each site's count and size. */
SCENARIO(allocate) {
#define CALL(number) site_##number(SIZES[(1##number - 100) % 10], count_of(1##number - 100), 0);
    HUNDRED(CALL)
    for (int site = 0; site < 100; site++) {
        printf("site_%02d %ld %zu\n", site, count_of(site), SIZES[site % 10]);
    }
}

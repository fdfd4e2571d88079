/* Allocates in one unit after another, each time that the test lets it go on. It is built as a
 * library in two parts, with PART set to their names, and as the program that calls them. */
#ifdef PART
#include <stdlib.h>

static inline __attribute__((always_inline)) void *INLINED(void) {
    return malloc(1000);
}

void *PART(void) {
    return INLINED();
}
#else
#include "scenario.h"

/* The arguments are pairs of a library and a function in it. */
SCENARIO(call) {
    for (char **next = arguments; *next; next += 2) {
        void *library = dlopen(next[0], RTLD_NOW);
        CHECK(library);
        void *(*function)(void) = (void *(*)(void))dlsym(library, next[1]);
        CHECK(function());
        pause_for_test();
    }
}
#endif

/* A program that takes all its memory from an allocator of its own, and waits. */
#include "scenario.h"

void *malloc(size_t size) {
    return sbrk((intptr_t)((size + 15) & ~(size_t)15));
}

void free(void *block) {
    (void)block;
}

SCENARIO(hold) {
    CHECK(malloc(CERTAIN));
    pause_for_test();
}

/* A service to watch: busy STACKS. Each stack is 30 frames deep, ends at one of 256 sites and keeps
 * replacing its blocks. One in 100 also leaks. It runs until its input ends. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define DEPTH 25
#define BLOCKS_OF_A_STACK 4
#define BLOCK_BYTES (256 << 10)
#define LEAKING_EVERY 100

typedef void *step(long path, int depth);
static step *const STEPS[256];

#define SIXTEEN(X, a)                                                                              \
    X(a##0)                                                                                        \
    X(a##1)                                                                                        \
    X(a##2)                                                                                        \
    X(a##3)                                                                                        \
    X(a##4) X(a##5) X(a##6) X(a##7) X(a##8) X(a##9) X(a##A) X(a##B) X(a##C) X(a##D) X(a##E) X(a##F)
#define FOUR(X, a, b, c, d) SIXTEEN(X, a) SIXTEEN(X, b) SIXTEEN(X, c) SIXTEEN(X, d)
#define EACH_STEP(X) FOUR(X, 0, 1, 2, 3) FOUR(X, 4, 5, 6, 7) FOUR(X, 8, 9, a, b) FOUR(X, c, d, e, f)
#define DEFINE_STEP(name)                                                                          \
    static void *step_##name(long path, int depth) {                                               \
        __asm__ volatile("# " #name); /* keeps the compiler from merging them */                   \
        return depth > 0 ? STEPS[(path >> depth % 11) % 256](path, depth - 1)                      \
                         : malloc(BLOCK_BYTES + 0x##name);                                         \
    }
#define NAME_STEP(name) step_##name,
EACH_STEP(DEFINE_STEP)
static step *const STEPS[256] = {EACH_STEP(NAME_STEP)};

int main(int count, char **words) {
    long stacks = count == 2 ? strtol(words[1], NULL, 10) : 0;
    void **blocks = stacks > 0 ? calloc((size_t)stacks * BLOCKS_OF_A_STACK, sizeof *blocks) : NULL;
    if (!blocks) {
        return 2;
    }
    for (long turn = 0; turn % 64 != 0 || poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 10) == 0;
         turn++) {
        long slot = turn % (stacks * BLOCKS_OF_A_STACK);
        if (slot % LEAKING_EVERY != 0) {
            free(blocks[slot]);
        }
        blocks[slot] = STEPS[0](slot % stacks, DEPTH);
    }
    free(blocks);
    return 0;
}

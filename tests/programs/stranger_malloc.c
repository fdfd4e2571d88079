/* A malloc that heapprof does not know: with OWN an allocator, and with WRAPPER one that hands each
 * call on to glibc. With PROGRAM it also copies its input to its output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef OWN
enum { HEADER = 16 };

static _Alignas(HEADER) char heap[16 << 20];
static size_t used;

void *malloc(size_t size) {
    char *block = heap + used + HEADER;
    used += (size + 2 * (size_t)HEADER - 1) / HEADER * HEADER;
    memcpy(block - HEADER, &size, sizeof size);
    return block;
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    used += alignment > HEADER ? -(size_t)(heap + used + HEADER) % alignment : 0;
    return malloc(size);
}

void *realloc(void *old, size_t size) {
    if (!old) {
        return malloc(size);
    }
    size_t before;
    memcpy(&before, (char *)old - HEADER, sizeof before);
    return memcpy(malloc(size), old, before < size ? before : size);
}

void free(void *block) {
    (void)block;
}
#else
void *__libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier): glibc's */

void *malloc(size_t size) {
    return __libc_malloc(size);
}
#endif

#ifdef PROGRAM
int main(void) {
    for (int letter; (letter = getchar()) != EOF; fflush(stdout)) {
        putchar(letter);
    }
    return 0;
}
#endif

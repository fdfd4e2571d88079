/* A program that replaces malloc alone. With -DFORWARDS it hands the calls to the next library, and
 * otherwise takes libc's blocks by a private name. */
#include <dlfcn.h>
#include <stdlib.h>

void *malloc(size_t size) {
#ifdef FORWARDS
    return ((void *(*)(size_t))dlsym(RTLD_NEXT, "malloc"))(size);
#else
    void *__libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier): glibc's */
    return __libc_malloc(size);
#endif
}

int main(int count, char **words) {
    static void *volatile blocks[2];
    blocks[0] = count > 1 ? calloc(1, strtoul(words[1], NULL, 0)) : NULL;
    blocks[1] = malloc(100);
    return blocks[1] == NULL;
}

/* Before glibc 2.34, dlsym asks calloc for its thread's error state until it gets it. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

void *dlsym(void *restrict handle, const char *restrict name) {
    static void *volatile state;
    state = state ? state : calloc(1, 32);
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", FIRST_VERSION);
    return real(handle, name);
}

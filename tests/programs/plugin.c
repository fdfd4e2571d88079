/* A library to load and unload. Builds that differ only in NAME have the same layout. */
#include "site.h"

#include <dlfcn.h>

#ifndef NAME
#define NAME in_plugin
#endif

static _Thread_local char scratch[1000];

static MALLOC_SITE(NAME)

    void *plugin_allocate(size_t size) {
    scratch[size % sizeof scratch]++;
    return NAME(size);
}

void __libc_free(void *block); /* NOLINT(bugprone-reserved-identifier): glibc's */

void plugin_free(void *block) {
    free(block);
}

void plugin_free_unseen(void *block) {
    __libc_free(block);
}

void *plugin_open(const char *name) {
    return dlopen(name, RTLD_NOW);
}

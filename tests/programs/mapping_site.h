/* A function that maps anonymous memory, and that a test can look for. */
#ifndef MAPPING_SITE_H
#define MAPPING_SITE_H

#include "site.h"

#include <sys/mman.h>

#define USABLE (PROT_READ | PROT_WRITE)

#define MAPPING_SITE(name)                                                                         \
    SITE char *name(void *hint, size_t size, int protection, int flags) {                          \
        return mmap(hint, size, protection, flags | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);           \
    }

#endif

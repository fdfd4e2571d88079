/* Functions that keep their name and their frame, so that a test can look for them. */
#ifndef SITE_H
#define SITE_H

#include <stdlib.h>

#ifdef __clang__
#define UNTOUCHED __attribute__((noinline))
#else
#define UNTOUCHED __attribute__((noipa))
#endif

#ifdef __cplusplus
#define SITE extern "C" UNTOUCHED
#else
#define SITE UNTOUCHED
#endif

#define MALLOC_SITE(name)                                                                          \
    SITE void *name(size_t size) {                                                                 \
        return malloc(size);                                                                       \
    }

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
/* The default rate samples a block of this size for certain, and weighs it as itself. */
#define CERTAIN (32 * MIB)

#endif

/* Strings that are stored once and freed together. Within one pool, two strings are equal if and
 * only if their pointers are. Every pool gives EMPTY_STRING for an empty text, and none gives NULL.
 */
#ifndef HEAPPROF_SUPPORT_STRING_POOL_H
#define HEAPPROF_SUPPORT_STRING_POOL_H

#include "support/keyed.h"

extern const char EMPTY_STRING[];

/* A zeroed struct is an empty pool. */
struct string_pool {
    struct keyed strings;
};

/* NULL counts as an empty text. */
const char *string_pool_add(struct string_pool *pool, const char *text);
/* Takes the bytes up to the first zero, if there is one. */
const char *string_pool_add_bytes(struct string_pool *pool, const void *bytes, size_t size);
/* Returns the pool's copy of a text that is not empty, or NULL if it has none. */
const char *string_pool_find(const struct string_pool *pool, const char *text);
void string_pool_free(struct string_pool *pool);

#endif

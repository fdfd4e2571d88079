#include "support/string_pool.h"

#include <string.h>

const char EMPTY_STRING[] = "";

const char *string_pool_add_bytes(struct string_pool *pool, const void *bytes, size_t size) {
    size_t length = size > 0 ? strnlen(bytes, size) : 0;
    return length > 0 ? keyed_add_copy(&pool->strings, bytes, length) : EMPTY_STRING;
}

const char *string_pool_add(struct string_pool *pool, const char *text) {
    return text ? string_pool_add_bytes(pool, text, strlen(text)) : EMPTY_STRING;
}

const char *string_pool_find(const struct string_pool *pool, const char *text) {
    return keyed_find_copy(&pool->strings, text, strlen(text));
}

void string_pool_free(struct string_pool *pool) {
    keyed_free(&pool->strings);
}

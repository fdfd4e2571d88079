#include "support/temp.h"

#include "base/text.h"
#include "support/memory.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct string_pool pool;

const char *temp_copy_bytes(const void *bytes, size_t size) {
    return string_pool_add_bytes(&pool, bytes, size);
}

const char *temp_copy(const char *text) {
    return string_pool_add(&pool, text);
}

const char *temp_format_list(const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        memory_exhausted();
    }
    const char *copy = temp_copy(text);
    free(text);
    return copy;
}

const char *temp_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *copy = temp_format_list(format, arguments);
    va_end(arguments);
    return copy;
}

const char *temp_printable(const char *text) {
    size_t capacity = TEXT_ESCAPED_CAPACITY(strlen(text));
    char *escaped = NEW(char, capacity);
    const char *copy = temp_copy_bytes(escaped, text_escape(escaped, capacity, text));
    free(escaped);
    return copy;
}

void temp_release(void) {
    string_pool_free(&pool);
}

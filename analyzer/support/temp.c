#include "support/temp.h"

#include "base/text.h"
#include "support/memory.h"
#include "support/printable.h"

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

const char *temp_bounded(const char *text) {
    size_t length = strlen(text);
    if (length <= PRINTABLE_LONGEST) {
        return temp_copy(text);
    }
    char cut[PRINTABLE_LONGEST];
    printable_cut(cut, text, length);
    return temp_copy(cut);
}

static const char *escape_and(const char *(*copy)(const char *), const char *text) {
    size_t capacity = TEXT_ESCAPED_CAPACITY(strlen(text));
    char *escaped = NEW(char, capacity);
    printable_escape(escaped, capacity, text);
    const char *result = copy(escaped);
    free(escaped);
    return result;
}

const char *temp_escaped(const char *text) {
    return escape_and(temp_copy, text);
}

const char *temp_printable(const char *text) {
    return escape_and(temp_bounded, temp_bounded(text));
}

void temp_release(void) {
    string_pool_free(&pool);
}

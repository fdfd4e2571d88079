#include "support/temp.h"

#include "base/text.h"
#include "support/keyed.h"
#include "support/memory.h"

#include <stdio.h>
#include <string.h>

const char NO_NAME[] = "";

static struct keyed pool;

const char *names_of_bytes(const void *bytes, size_t size) {
    size_t length = size > 0 ? strnlen(bytes, size) : 0;
    return length > 0 ? keyed_keep(&pool, bytes, length) : NO_NAME;
}

const char *names_of(const char *text) {
    return text ? names_of_bytes(text, strlen(text)) : NO_NAME;
}

const char *names_format_list(const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        memory_exhausted();
    }
    const char *name = names_of(text);
    free(text);
    return name;
}

const char *names_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *name = names_format_list(format, arguments);
    va_end(arguments);
    return name;
}

const char *names_printable(const char *text) {
    size_t capacity = TEXT_ESCAPED_CAPACITY(strlen(text));
    char *escaped = NEW(char, capacity);
    const char *name = names_of_bytes(escaped, text_escape(escaped, capacity, text));
    free(escaped);
    return name;
}

void names_forget(void) {
    keyed_free(&pool);
}

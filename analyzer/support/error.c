#include "support/error.h"

#include "base/text.h"
#include "support/progress.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_MESSAGE 2048

static _Thread_local char message[LONGEST_MESSAGE];

void error_record(const char *format, ...) {
    /* An argument may be the old message. */
    char text[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *error_text(void) {
    return message;
}

void error_warn(const char *format, ...) {
    char text[LONGEST_MESSAGE];
    char escaped[TEXT_ESCAPED_CAPACITY(LONGEST_MESSAGE)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_escape(escaped, sizeof escaped, text);
    progress_clear();
    fprintf(stderr, "heapprof: %s\n", escaped);
}

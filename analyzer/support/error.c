#include "support/error.h"

#include "base/text.h"
#include "support/printable.h"
#include "support/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_MESSAGE PRINTABLE_LONGEST

static _Thread_local char message[LONGEST_MESSAGE];

/* The cause and the next step come last, so a message that is too long loses its middle. Without
 * the memory for that, it loses its end. */
PRINTF_LIKE(2, 0)
static void compose(char text[LONGEST_MESSAGE], const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(text, LONGEST_MESSAGE, format, arguments);
    char *whole;
    if (length >= LONGEST_MESSAGE && vasprintf(&whole, format, again) == length) {
        printable_cut(text, whole, (size_t)length);
        free(whole);
    }
    va_end(again);
}

void error_record(const char *format, ...) {
    /* An argument may be the old message. */
    char text[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    compose(text, format, arguments);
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
    compose(text, format, arguments);
    va_end(arguments);
    printable_escape(escaped, sizeof escaped, text);
    progress_clear();
    fprintf(stderr, "heapprof: %s\n", escaped);
}

/* The Python frames of the running thread, read from the interpreter's memory. Only that thread
 * changes them, so this needs no lock. Safe inside malloc, but not where a signal has interrupted
 * the interpreter, which may have been halfway through a change. */
#ifndef HEAPPROF_PYTHON_FRAMES_H
#define HEAPPROF_PYTHON_FRAMES_H

#include "python/lines.h"

#include <stdbool.h>

/* Names are cut to this many characters. */
#define PYTHON_LONGEST_TEXT 1024

struct python_text {
    const void *characters;
    uint32_t length;
    uint32_t width; /* 1, 2 or 4 bytes */
};

struct python_frame {
    struct python_text function, file;
    struct line_table table;
    int64_t offset;
    /* An address on the stack of the native frame that runs it, or 0 if that is not known. */
    uintptr_t anchor;
};

/* Gives up to `capacity` frames, innermost first, and returns their number. The interpreter must be
 * readable and still loaded. */
uint32_t frames_read(struct python_frame *frames, uint32_t capacity);

/* Writes the text as UTF-8. The buffer needs four bytes a character, and one more. */
void frames_encode(struct python_text text, char *buffer);

#endif

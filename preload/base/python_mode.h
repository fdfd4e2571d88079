/* What HEAPPROF_PYTHON asks for. The library reads it, and so does `attach`. Safe anywhere. */
#ifndef HEAPPROF_BASE_PYTHON_MODE_H
#define HEAPPROF_BASE_PYTHON_MODE_H

#include "base/quantity.h"
#include "base/text.h"

enum python_mode { PYTHON_OFF, PYTHON_FRAMES, PYTHON_OBJECTS };

#define PYTHON_MODES "frames, objects or off"

static inline bool python_mode_parse(const char *text, enum python_mode *mode) {
    bool on;
    *mode = text_same_word(text, "frames")    ? PYTHON_FRAMES
            : text_same_word(text, "objects") ? PYTHON_OBJECTS
                                              : PYTHON_OFF;
    return *mode != PYTHON_OFF || text_same_word(text, "none") ||
           (quantity_parse_switch(text, &on) && !on);
}

#endif

/* What a ledger says about the Python in its process. Safe anywhere. */
#ifndef HEAPPROF_LEDGER_PYTHON_STATE_H
#define HEAPPROF_LEDGER_PYTHON_STATE_H

#include "base/text.h"

enum python_state {
    PYTHON_ABSENT, /* or not looked for */
    PYTHON_WITH_FRAMES,
    PYTHON_WITH_OBJECTS, /* and frames */
    PYTHON_UNKNOWN_VERSION,
    PYTHON_UNKNOWN_LAYOUT,
};

#define PYTHON_TROUBLE_CAPACITY 160

/* `version` is major << 8 | minor, or 0 if it is older than 3.9. Returns false if all is well. */
static inline bool python_describe_trouble(unsigned state, unsigned version, char *text) {
    if (state != PYTHON_UNKNOWN_VERSION && state != PYTHON_UNKNOWN_LAYOUT) {
        return false;
    }
    char name[24] = "before 3.9";
    if (version != 0) {
        text_format(name, sizeof name, "%u.%u", version >> 8, version & 0xff);
    }
    text_format(text, PYTHON_TROUBLE_CAPACITY,
                state == PYTHON_UNKNOWN_VERSION
                    ? "stacks have native frames only: this is Python %s, and heapprof knows the "
                      "releases of CPython 3.9 to 3.14"
                    : "stacks have native frames only: this build of Python %s does not have the "
                      "usual layout in memory",
                name);
    return true;
}

#endif

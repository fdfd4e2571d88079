/* All that we know of each version of CPython. A test compares it with each version's headers.
 * Safe anywhere. */
#ifndef HEAPPROF_PYTHON_LAYOUT_H
#define HEAPPROF_PYTHON_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

/* How to tell which native frame runs a Python frame. */
enum python_pairing {
    PAIRING_ONE_TO_ONE, /* each call of _PyEval_EvalFrameDefault runs one */
    PAIRING_C_FRAME,    /* each has a _PyCFrame on its stack, and marks the first that it runs */
    PAIRING_ENTRY,      /* each has a frame without code on its stack, beneath those that it runs */
};

/* The form of a code object's table of lines. */
enum python_lines { LINES_STEPS, LINES_RANGES, LINES_LOCATIONS };

/* A frame with this owner runs a generator. One with a higher number is an entry. */
#define PYTHON_OWNER_GENERATOR 1
#define PYTHON_LAST_REAL_OWNER 2

/* These lie at the same distance from the end of an object's header in every version. */
#define PYTHON_TYPE_BEFORE 8
#define PYTHON_SIZE_AFTER 0 /* of bytes, a string or code; a type's name and size follow it */
#define PYTHON_TYPE_NAME_AFTER 8
#define PYTHON_TYPE_SIZE_AFTER 16
#define PYTHON_BYTES_AFTER 16
#define PYTHON_STRING_STATE_AFTER 16

/* The threads' copies of a code object's instructions follow their number. */
#define PYTHON_FIRST_COPY 8

/* The numbers are offsets unless they say otherwise. One that a version lacks is 0. */
struct python_layout {
    uint16_t minor; /* of Python 3 */
    uint16_t pairing, lines;
    uint16_t header_size; /* a free-threaded build has a larger one */
    uint16_t arena_bits;  /* log2 of the size of pymalloc's arenas */
    struct {
        uint16_t id, c_frame, frame; /* the last is in the _PyCFrame, if there is one */
    } thread;
    uint16_t previous_c_frame;
    struct {
        uint16_t previous, code, instruction;
        uint16_t is_entry, owner, copy_index;
        uint16_t index_unit; /* in bytes, if `instruction` is an index and not an address */
    } frame;
    struct {
        uint16_t size; /* without its instructions, which follow */
        uint16_t name, file, first_line, lines;
        uint16_t first_traceable, copies; /* each thread may run its own copy */
    } code;
    struct {
        uint16_t ascii_size, compact_size; /* of their headers */
        uint16_t kind_shift;               /* the bits for compact and ASCII follow those three */
    } string;
};

extern const struct python_layout PYTHON_LAYOUTS[];
extern const size_t PYTHON_LAYOUT_COUNT;

#endif

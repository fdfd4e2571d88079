/* Samples Python's small objects, which come from its own arenas and never reach malloc. The
 * wrappers go in once the interpreter has chosen its allocator, which would remove any earlier
 * ones. Safe inside malloc and signal handlers, but for the first two functions. */
#ifndef HEAPPROF_RUNTIME_PYTHON_OBJECTS_H
#define HEAPPROF_RUNTIME_PYTHON_OBJECTS_H

#include "python/interpreter.h"

/* Call it at start-up. */
void python_objects_set_mode(enum python_mode mode);

/* This takes its place for each attachment. The process may never call malloc or mmap again, and so
 * give no sample that could put the wrappers in. */
void python_objects_begin_attachment(enum python_mode mode);

bool python_objects_judge_mapping(uintptr_t caller, size_t size, int flags);

/* Returns whether an mmap is for objects that are sampled, and so must not be counted again. */
static inline bool python_objects_lie_in(uintptr_t caller, size_t size, int flags) {
    return UNLIKELY(python_state() == PYTHON_WITH_OBJECTS) &&
           python_objects_judge_mapping(caller, size, flags);
}

#endif

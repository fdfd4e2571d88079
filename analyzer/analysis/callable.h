/* Compilers inline a lambda or a closure into the standard library's code that calls it. Without
 * debug information, that code's frame is then all that is left of the user's. */
#ifndef HEAPPROF_ANALYSIS_CALLABLE_H
#define HEAPPROF_ANALYSIS_CALLABLE_H

#include "analysis/view.h"

/* Returns a name for the user's code in such a frame, such as "main::{lambda()#1}", or NULL for any
 * other frame. The name is a temporary string. */
const char *callable_inlined_into(const struct frame *frame);

#endif

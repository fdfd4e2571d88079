/* The way from C code back to the Go code that called it. Go runs C on the thread's stack, far from
 * the goroutine's, and has frame pointers but no unwind data that is loaded.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_CGO_H
#define HEAPPROF_UNWIND_CGO_H

#include "unwind/image.h"
#include "unwind/machine.h"

/* Returns whether Go's linker has left its note in the image. */
bool cgo_is_go_image(const struct image *image);

/* Takes the registers of the Go function that called C. Returns whether FP points at the frame in
 * which the calling goroutine waits. That goroutine stands still until C returns or calls it back,
 * so its frames can then be followed. */
bool cgo_goroutine_waits_at_fp(const struct unwind_registers *at);

#endif

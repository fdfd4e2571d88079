/* Noticing that the program's calls to malloc never come to us, and saying why.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_DUMP_BYPASS_H
#define HEAPPROF_DUMP_BYPASS_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

#define BYPASS_TEXT_CAPACITY 480

/* Access is relaxed, since this flag only chooses a message. */
extern HIDDEN _Atomic bool bypass_is_ruled_out;

/* Call it once, after image_start. */
void bypass_start(void);

static ALWAYS_INLINE bool bypass_is_suspected(void) {
    return UNLIKELY(!atomic_load_explicit(&bypass_is_ruled_out, memory_order_relaxed));
}

/* Call this when malloc or heapprof_track takes its slow path. A malloc that comes before ours may
 * be a wrapper that hands its calls on. The other entry points prove nothing: a program that
 * replaces malloc often leaves some of them to us. */
static inline void bypass_rule_out(void) {
    if (bypass_is_suspected()) {
        atomic_store_explicit(&bypass_is_ruled_out, true, memory_order_relaxed);
    }
}

/* If another malloc takes the calls, logs the cause and the cure, and returns them in `text`.
 * Otherwise returns NULL. */
const char *bypass_report(char text[BYPASS_TEXT_CAPACITY]);

#endif

/* How system.c and sharing.c call the kernel. Private to them. */
#ifndef HEAPPROF_BASE_SYSTEM_CALL_H
#define HEAPPROF_BASE_SYSTEM_CALL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Leaves errno alone, and returns a failure as a negative errno. */
long system_call(long number, long a, long b, long c, long d, long e, long f);

#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define CALL_PADDED(name, a, b, c, d, e, f, ...)                                                   \
    system_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* This is mmap, at the address that placement.h suggests. */
long system_call_mmap(size_t size, int protection, int flags, int descriptor, uint64_t offset);

/* Takes the result of a call that maps `size` bytes. Counts them and sets `memory`, or returns the
 * error. */
int system_note_mapping(long result, size_t size, void **memory);

#endif

/* Having a borrowed thread call a function of its process. A call has two steps, so that we can
 * fill the descriptors that the thread makes for it.
 *
 * The stub needs no help from us. Whenever we die, it closes those descriptors, puts back the
 * registers, errno, dlerror's state and the signal mask, and returns to where the thread was.
 *
 * The other threads stay paused unless the call has to wait, as it would for a lock of theirs.
 * Only the pause's tracer may call these. Errors call the process "it". */
#ifndef HEAPPROF_ATTACH_INJECTION_H
#define HEAPPROF_ATTACH_INJECTION_H

#include "attach/subject.h"
#include "target/loan.h"

#define INJECTION_MOST_FILES 6
#define INJECTION_MOST_DATA 256

struct injection {
    const struct subject *subject;
    struct pause *pause;
    struct loan loan;
    uint64_t others_left; /* when the other threads were let go, or 0 */
    /* The rest is private. */
    uint64_t stub, frame;
    uint64_t harmless_function;
    uint64_t errno_address, dlerror_address;
};

/* Call this once, when the first three fields are set. */
bool injection_open(struct injection *injection);

/* Has the thread make a memfd of each name. Unless this fails, injection_call must follow. */
bool injection_begin(struct injection *injection, const char *const *names, size_t count,
                     int *descriptors);

struct injected_call {
    uint64_t function; /* 0 to call nothing after all, which keeps any error that is recorded */
    const void *data;  /* the first argument points to a copy of it */
    size_t size;
    uint64_t argument; /* the second */
    uint64_t sequel;   /* a function without arguments to call next, or 0 */
    uint64_t result, sequel_result;
};

/* Afterwards the thread is as it was, and can make another call. */
bool injection_call(struct injection *injection, struct injected_call *call);

#endif

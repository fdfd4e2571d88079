/* What `heapprof attach` and libheapprof-attach.so tell each other. Both are of the same release.
 *
 * The command has a thread of the process load the library and call `begin`. It then points the
 * first instruction of each hooked function at a stub, which leads to the wrapper of its shape. */
#ifndef HEAPPROF_LEDGER_ATTACH_FORMAT_H
#define HEAPPROF_LEDGER_ATTACH_FORMAT_H

#include "base/python_mode.h"
#include "base/version.h"

#include <stdint.h>

#define ATTACH_LIBRARY "libheapprof-attach.so"
#define ATTACH_NOTE_SYMBOL "heapprof_attach_note"
/* The library stays in the process, and a later command may be another. A new layout of the note,
 * the request or the stubs needs a new number here. */
#define ATTACH_EDITION HEAPPROF_VERSION " 2"
/* The loader finds the library, and those that it needs, as descriptors in this directory. */
#define ATTACH_DIRECTORY "/proc/thread-self/fd"

/* What a function does with its arguments. */
enum hook_shape {
    SHAPE_DUE_MALLOC, /* its stub has taken the size off the countdown */
    SHAPE_MALLOC,
    SHAPE_NEW,
    SHAPE_CALLOC,
    SHAPE_MEMALIGN,
    SHAPE_POSIX_MEMALIGN,
    SHAPE_REALLOC,
    SHAPE_REALLOCARRAY,
    SHAPE_FREE, /* its stub has asked the filter */
    SHAPE_FORK,
    /* The wrappers above get the original function as their sixth argument. Each of the rest has
     * only one, which the request gives. */
    SHAPE_MMAP,
    SHAPE_MUNMAP,
    SHAPE_MREMAP,
    SHAPE_MPROTECT,
    SHAPE_COUNT,
};

#define ATTACH_MOST_HOOKS 64
#define ATTACH_STUB_SIZE UINT64_C(128)
#define ATTACH_ROOM_SIZE (ATTACH_MOST_HOOKS * ATTACH_STUB_SIZE)

struct attach_request {
    int32_t ledger; /* a descriptor of shared memory, which the caller closes */
    uint32_t rate, depth;
    uint32_t commits; /* as in struct ledger_home */
    uint64_t memory_cap, shared_size;
    enum python_mode python;
    /* The rest counts only the first time. */
    uint64_t room;        /* where to map the memory for the stubs */
    uint64_t main_thread; /* the pthread_t of the thread on the kernel's stack, or 0 */
    uint64_t allocator;   /* the address of malloc */
    uint64_t originals[SHAPE_COUNT];
};

/* A word of code, as it is with the hook and without. */
struct attach_patch {
    uint64_t address, original, patched;
};

struct attach_note {
    char edition[32];
    /* Returns 0 or a negative errno. After it the ledger is there, and waits for its lease. */
    long (*begin)(const struct attach_request *request);
    /* These are valid once `room` is not 0. */
    uint64_t room;
    uint64_t wrappers[SHAPE_COUNT];
    uint64_t filter, ledger_slot;
    /* These are distances from a thread's descriptor. A thread of libc's has the mark there. */
    int64_t countdown, busy_depth, mark_position;
    uint32_t mark;

    /* The command writes the rest, for itself or a successor. */
    uint32_t is_quiet; /* no thread can be using the last ledger */
    uint64_t patch_count;
    struct attach_patch patches[ATTACH_MOST_HOOKS];
};

#endif

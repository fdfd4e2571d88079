/* What a walk of an allocator's heap tells. */
#ifndef HEAPPROF_SCAN_HEAP_WALK_H
#define HEAPPROF_SCAN_HEAP_WALK_H

#include <stdbool.h>
#include <stdint.h>

struct heap_visitor {
    /* This memory is the allocator's, and all that the program has there is in the blocks that
     * follow. It overlaps no other segment. One without blocks is the allocator's bookkeeping. Both
     * addresses are multiples of 8.
     *
     * A fork, mprotect, madvise or mlock splits a heap's region anywhere. So a segment or a block
     * may go on through adjacent regions, and some of those may have no bytes. */
    void (*segment)(struct heap_visitor *visitor, uint64_t start, uint64_t end);
    /* A block of the last segment that the program has not freed, in the order of addresses.
     * `size` is what the program may use of it. */
    void (*block)(struct heap_visitor *visitor, uint64_t address, uint64_t size);
};

enum heap_coverage {
    HEAP_UNKNOWN, /* nothing was visited */
    HEAP_IN_PART, /* some blocks lie in no segment, so what is unreachable is a lower bound */
    HEAP_WHOLE,
};

struct heap_walk {
    enum heap_coverage coverage;
    const char *allocator; /* its name */
    /* Unless the walk is whole, this says why, as a clause in a temporary string. */
    const char *trouble;
    /* A thread may have been stopped in the middle of a change, so another copy may do better. */
    bool is_worth_retrying;
};

#endif

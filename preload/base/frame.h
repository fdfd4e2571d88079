/* A stack frame in 64 bits: a module's id above an address as that module's ELF file numbers it.
 *
 * So a frame means the same code wherever and however often its module is loaded, and never the
 * code of another module that later takes the same addresses. Safe anywhere. */
#ifndef HEAPPROF_BASE_FRAME_H
#define HEAPPROF_BASE_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#define FRAME_ADDRESS_BITS 48

enum {
    FRAME_NO_MODULE = 0, /* generated code: the address is the one in memory */
    FRAME_MAIN_MODULE = 1,
    FRAME_RECORD_MODULE = 0xfffe, /* the address is a record in the ledger */
    FRAME_MARKER_MODULE = 0xffff, /* no code: the address tells which marker */
};

#define FRAME_MAKE(module, address) ((uint64_t)(module) << FRAME_ADDRESS_BITS | (address))

#define FRAME_TRUNCATED FRAME_MAKE(FRAME_MARKER_MODULE, 1)
#define FRAME_INCOMPLETE FRAME_MAKE(FRAME_MARKER_MODULE, 2)
#define FRAME_OVERFLOW FRAME_MAKE(FRAME_MARKER_MODULE, 3)
#define FRAME_SIGNAL FRAME_MAKE(FRAME_MARKER_MODULE, 4)
#define FRAME_CGO FRAME_MAKE(FRAME_MARKER_MODULE, 5)
/* Only profiles of time have these. */
#define FRAME_KERNEL FRAME_MAKE(FRAME_MARKER_MODULE, 6)
#define FRAME_UNSAMPLED FRAME_MAKE(FRAME_MARKER_MODULE, 7)

/* This is the largest number of frames in a stack, not counting the marker that may end it. */
#define FRAME_MAX_DEPTH 1024

static inline uint32_t frame_module(uint64_t frame) {
    return (uint32_t)(frame >> FRAME_ADDRESS_BITS);
}

static inline bool frame_has_module(uint64_t frame) {
    return frame_module(frame) != FRAME_NO_MODULE && frame_module(frame) < FRAME_RECORD_MODULE;
}

static inline uint64_t frame_address(uint64_t frame) {
    return frame & ((UINT64_C(1) << FRAME_ADDRESS_BITS) - 1);
}

#endif

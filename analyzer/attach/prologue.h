/* Moving the first instructions of a function elsewhere, to make room for a jump. For x86-64. */
#ifndef HEAPPROF_ATTACH_PROLOGUE_H
#define HEAPPROF_ATTACH_PROLOGUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROLOGUE_JUMP_SIZE 5
#define PROLOGUE_MOST_BYTES 64
/* A function's bytes come with so many of those that follow it. */
#define PROLOGUE_LOOK_AHEAD 16

struct prologue {
    uint64_t site; /* where the jump goes */
    /* This does what the function did, if it is put at the address that it was made for. */
    uint8_t code[PROLOGUE_MOST_BYTES];
    size_t size;
    /* For each byte of the jump at which an instruction began, where that is in the code. The rest
     * are 0, as is the first. */
    uint8_t places[PROLOGUE_JUMP_SIZE];
};

/* `size` is the function's own. Returns NULL, or else why it cannot be done. */
const char *prologue_move(struct prologue *prologue, const uint8_t *bytes, size_t size,
                          uint64_t from, uint64_t to);

#endif

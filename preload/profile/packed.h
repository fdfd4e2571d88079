/* Numbers as protocol buffers write them, seven bits to a byte, and a list of them that is written
 * once and then read in order. Safe anywhere. */
#ifndef HEAPPROF_PROFILE_PACKED_H
#define HEAPPROF_PROFILE_PACKED_H

#include "base/arena.h"
#include "base/compiler.h"

#include <stdint.h>

#define PACKED_LONGEST 10
#define PACKED_CHUNK_BYTES 16000

struct packed_chunk {
    struct packed_chunk *next;
    uint8_t bytes[PACKED_CHUNK_BYTES + PACKED_LONGEST];
};

/* A place in a list. A copy of the writer's first place is the reader's. */
struct packed_place {
    struct packed_chunk *chunk;
    uint8_t *next;
};

/* Returns the end of the number. */
static ALWAYS_INLINE uint8_t *packed_encode(uint8_t *next, uint64_t number) {
    for (; number >= 0x80; number >>= 7) {
        *next++ = (uint8_t)(number | 0x80);
    }
    *next++ = (uint8_t)number;
    return next;
}

/* The list must not be read if the arena has failed. */
static ALWAYS_INLINE void packed_put(struct packed_place *end, uint64_t number,
                                     struct arena *arena) {
    end->next = packed_encode(end->next, number);
    if (UNLIKELY(end->next >= end->chunk->bytes + PACKED_CHUNK_BYTES)) {
        end->chunk->next = ARENA_NEW(arena, struct packed_chunk, 1);
        end->chunk = end->chunk->next ? end->chunk->next : end->chunk;
        end->next = end->chunk->bytes;
    }
}

static ALWAYS_INLINE uint64_t packed_take(struct packed_place *place) {
    uint8_t *next = place->next;
    uint64_t number = *next & 0x7f;
    for (unsigned shift = 7; *next++ >= 0x80; shift += 7) {
        number |= (uint64_t)(*next & 0x7f) << shift;
    }
    place->next = LIKELY(next < place->chunk->bytes + PACKED_CHUNK_BYTES)
                      ? next
                      : (place->chunk = place->chunk->next)->bytes;
    return number;
}

#endif

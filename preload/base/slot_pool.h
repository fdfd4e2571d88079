/* Small objects of one size, outside the host's heap. Slots that come back are used first, so a
 * pool grows only to the most that were ever out at once. Lock-free, and safe inside malloc and
 * signal handlers. */
#ifndef HEAPPROF_BASE_SLOT_POOL_H
#define HEAPPROF_BASE_SLOT_POOL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each chunk has twice the slots of the one before it. */
#define SLOT_POOL_FIRST_SLOTS 256
#define SLOT_POOL_CHUNKS 16

/* Every call on a pool must give the same shape. */
struct slot_shape {
    size_t size;     /* a multiple of 8 */
    unsigned chunks; /* the most that the pool may map */
    bool is_root;    /* see system_map_root */
};

/* Zeros are an empty pool. */
struct slot_pool {
    /* The low half is the number of the first free slot, counted from 1. The high half counts the
     * takings, so that a slot which has gone and come back is not mistaken for one that stayed. */
    _Atomic uint64_t free;
    _Atomic uint64_t made;
    char *_Atomic chunks[SLOT_POOL_CHUNKS];
};

/* Returns NULL if the pool is at its limit or there is no memory. The slot is not cleared. */
void *slot_pool_take(struct slot_pool *pool, const struct slot_shape *shape);
void slot_pool_give(struct slot_pool *pool, void *slot);
/* No other thread may be using the pool. */
void slot_pool_destroy(struct slot_pool *pool, const struct slot_shape *shape);

#endif

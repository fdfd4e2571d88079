#include "base/slot_pool.h"

#include "base/assertion.h"
#include "base/counter.h"
#include "base/system.h"

#define ONE_TAKING (UINT64_C(1) << 32)

/* This lies before each slot. */
struct slot_header {
    uint32_t number;
    _Atomic uint32_t next_free;
};

static unsigned chunk_of(uint64_t index) {
    return 63 - (unsigned)__builtin_clzll(index / SLOT_POOL_FIRST_SLOTS + 1);
}

static size_t chunk_size(const struct slot_shape *shape, unsigned chunk) {
    return (sizeof(struct slot_header) + shape->size) * SLOT_POOL_FIRST_SLOTS << chunk;
}

static struct slot_header *header_at(struct slot_pool *pool, const struct slot_shape *shape,
                                     uint64_t index) {
    unsigned chunk = chunk_of(index);
    uint64_t earlier = ((uint64_t)SLOT_POOL_FIRST_SLOTS << chunk) - SLOT_POOL_FIRST_SLOTS;
    /* Pairs with the exchange in require_chunk. */
    char *base = atomic_load_explicit(&pool->chunks[chunk], memory_order_acquire);
    return (void *)(base + (index - earlier) * (sizeof(struct slot_header) + shape->size));
}

/* Growth is rare, so this and make_slot are sequentially consistent. */
static bool require_chunk(struct slot_pool *pool, const struct slot_shape *shape, unsigned chunk) {
    if (chunk >= shape->chunks || atomic_load(&pool->chunks[chunk])) {
        return chunk < shape->chunks;
    }
    size_t size = chunk_size(shape, chunk);
    char *fresh = shape->is_root ? system_map_root(size) : system_map(size);
    char *rival = NULL;
    if (fresh && !atomic_compare_exchange_strong(&pool->chunks[chunk], &rival, fresh)) {
        system_unmap(fresh, size);
    }
    return fresh != NULL;
}

static COLD void *make_slot(struct slot_pool *pool, const struct slot_shape *shape) {
    ASSERT(shape->size % sizeof(uint64_t) == 0 && shape->chunks <= SLOT_POOL_CHUNKS);
    uint64_t index = atomic_load(&pool->made);
    do {
        if (!require_chunk(pool, shape, chunk_of(index))) {
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&pool->made, &index, index + 1));
    struct slot_header *header = header_at(pool, shape, index);
    header->number = (uint32_t)index + 1;
    return header + 1;
}

void *slot_pool_take(struct slot_pool *pool, const struct slot_shape *shape) {
    for (;;) {
        /* Pairs with the release in slot_pool_give. */
        uint64_t first = atomic_load_explicit(&pool->free, memory_order_acquire);
        if (UNLIKELY((uint32_t)first == 0)) {
            return make_slot(pool, shape);
        }
        struct slot_header *header = header_at(pool, shape, (uint32_t)first - 1);
        /* If another thread has taken the slot, this is stale, and the exchange fails. */
        uint32_t next = atomic_load_explicit(&header->next_free, memory_order_relaxed);
        if (counter_replace(&pool->free, &first, (first / ONE_TAKING + 1) * ONE_TAKING + next,
                            memory_order_acquire)) {
            return header + 1;
        }
    }
}

void slot_pool_give(struct slot_pool *pool, void *slot) {
    struct slot_header *header = (struct slot_header *)slot - 1;
    /* The load is only a guess, and the release orders the store. */
    uint64_t first = atomic_load_explicit(&pool->free, memory_order_relaxed);
    do {
        atomic_store_explicit(&header->next_free, (uint32_t)first, memory_order_relaxed);
        /* Pairs with the acquire in slot_pool_take. */
    } while (!counter_replace(&pool->free, &first, first / ONE_TAKING * ONE_TAKING + header->number,
                              memory_order_release));
}

void slot_pool_destroy(struct slot_pool *pool, const struct slot_shape *shape) {
    for (unsigned chunk = 0; chunk < shape->chunks && pool->chunks[chunk]; chunk++) {
        system_unmap(pool->chunks[chunk], chunk_size(shape, chunk));
    }
}

/* The heap's blocks by address, with a mark for each. It finds the block that a word points into
 * with about one cache miss. */
#ifndef HEAPPROF_SCAN_BLOCK_MAP_H
#define HEAPPROF_SCAN_BLOCK_MAP_H

#include "scan/heap_walk.h"
#include "symbols/ranges.h"
#include "target/still.h"

#define BLOCK_CELL_SPAN UINT64_C(512)

/* Each word has a bit for each 8 bytes of memory. */
struct block_cell {
    uint64_t starts, ends; /* a block's first and last 8 bytes; large blocks have no end here */
    uint64_t marks;        /* these two are set where the block starts */
    uint64_t leaders;      /* lost, and held by no other lost block so far */
};

struct block_area {
    const struct region *region;
    struct block_cell *cells;
};

struct block_map {
    struct heap_visitor visitor; /* a walk fills the map through this */
    const struct still *still;
    range_vector segments;
    range_vector large;              /* blocks that end far on, or in another region */
    VECTOR(struct block_area) areas; /* the regions that have blocks */
    const struct block_area *recent;
    uint64_t lowest, highest;
};

struct heap_block {
    uint64_t address, size; /* the size is rounded up to 8 */
    struct block_cell *cell;
    uint64_t bit;
};

/* The map must not move afterwards. */
void block_map_open(struct block_map *map, const struct still *still);
/* Call this once the walks are done. */
void block_map_finish(struct block_map *map);
void block_map_close(struct block_map *map);

static inline bool block_map_may_hold(const struct block_map *map, uint64_t address) {
    return address - map->lowest <= map->highest - map->lowest;
}

/* Finds the block that holds the address, or ends just before it. */
bool block_map_find(struct block_map *map, uint64_t address, struct heap_block *block);

static inline void block_map_prefetch(const struct block_map *map, uint64_t address) {
    const struct block_area *area = map->recent;
    if (area && address - area->region->start < area->region->end - area->region->start) {
        __builtin_prefetch(&area->cells[(address - area->region->start) / BLOCK_CELL_SPAN]);
    }
}

enum block_choice { BLOCKS_UNMARKED, BLOCKS_LEADING };

/* Finds the first such block that starts at the address or later. */
bool block_map_next(struct block_map *map, enum block_choice choice, uint64_t address,
                    struct heap_block *block);

#endif

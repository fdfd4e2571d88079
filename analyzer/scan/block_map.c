#include "scan/block_map.h"

#include <sys/mman.h>

#define GRAIN UINT64_C(8)
#define LARGEST_SMALL_BLOCK (8 * BLOCK_CELL_SPAN)

static uint64_t cell_count(const struct region *region) {
    /* The last cell is for a pointer to the region's end. */
    return (region->end - region->start) / BLOCK_CELL_SPAN + 1;
}

static struct block_area *area_for_adding(struct block_map *map, uint64_t address,
                                          bool is_for_small_block) {
    const struct region *region = still_region_at(map->still, address);
    if (!region) {
        return NULL;
    }
    struct block_area *area = &map->areas.items[region - map->still->regions.items];
    map->recent = area;
    if (area->cells) {
        return area;
    }
    /* Only the pages that are touched take memory, and a large block touches one. */
    void *cells = mmap(NULL, cell_count(region) * sizeof(struct block_cell), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (cells == MAP_FAILED) {
        memory_exhausted();
    }
    /* Cells are looked up at random, which small pages would make slow. */
    if (is_for_small_block) {
        madvise(cells, cell_count(region) * sizeof(struct block_cell), MADV_HUGEPAGE);
    }
    *area = (struct block_area){region, cells};
    return area;
}

static void add_segment(struct heap_visitor *visitor, uint64_t start, uint64_t end) {
    struct block_map *map = (struct block_map *)visitor;
    VECTOR_PUSH(map->segments, {start, end});
}

static bool is_in(const struct block_area *area, uint64_t address) {
    return area && address >= area->region->start && address < area->region->end;
}

static void add_block(struct heap_visitor *visitor, uint64_t address, uint64_t size) {
    struct block_map *map = (struct block_map *)visitor;
    const struct block_area *area =
        is_in(map->recent, address) ? map->recent
                                    : area_for_adding(map, address, size <= LARGEST_SMALL_BLOCK);
    size = size == 0 ? GRAIN : (size + GRAIN - 1) / GRAIN * GRAIN;
    if (!area || address % GRAIN != 0) {
        return;
    }
    uint64_t first = (address - area->region->start) / GRAIN;
    uint64_t last = first + size / GRAIN - 1;
    area->cells[first / 64].starts |= UINT64_C(1) << first % 64;
    if (size > LARGEST_SMALL_BLOCK || size > area->region->end - address) {
        VECTOR_PUSH(map->large, {address, address + size});
    } else {
        area->cells[last / 64].ends |= UINT64_C(1) << last % 64;
    }
    map->lowest = address < map->lowest ? address : map->lowest;
    map->highest = address + size > map->highest ? address + size : map->highest;
}

void block_map_open(struct block_map *map, const struct still *still) {
    *map = (struct block_map){{add_segment, add_block}, still, .lowest = UINT64_MAX};
    VECTOR_EXTEND(map->areas, still->regions.count);
}

void block_map_finish(struct block_map *map) {
    ranges_sort(&map->segments);
    ranges_sort(&map->large);
    size_t kept = 0;
    FOR_EACH (area, map->areas) {
        if (area->cells) {
            map->areas.items[kept++] = *area;
        }
    }
    map->areas.count = kept;
    map->recent = NULL;
    map->highest = map->highest < map->lowest ? map->lowest : map->highest;
}

void block_map_close(struct block_map *map) {
    FOR_EACH (area, map->areas) {
        munmap(area->cells, cell_count(area->region) * sizeof *area->cells);
    }
    free(map->areas.items);
    free(map->segments.items);
    free(map->large.items);
}

/* Returns how many areas start at the address or before it. */
static size_t areas_up_to(const struct block_map *map, uint64_t address) {
    size_t low = 0;
    for (size_t high = map->areas.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (map->areas.items[middle].region->start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static const struct block_area *area_at(struct block_map *map, uint64_t address) {
    if (!is_in(map->recent, address)) {
        size_t count = areas_up_to(map, address);
        if (count == 0 || address > map->areas.items[count - 1].region->end) {
            return NULL;
        }
        map->recent = &map->areas.items[count - 1];
    }
    return map->recent;
}

static struct heap_block block_at(const struct block_area *area, uint64_t address, uint64_t size) {
    uint64_t grain = (address - area->region->start) / GRAIN;
    return (struct heap_block){address, size, &area->cells[grain / 64], UINT64_C(1) << grain % 64};
}

/* Returns the size of the small block that starts there, or 0 if it is a large one. */
static uint64_t small_size(const struct block_area *area, uint64_t first) {
    uint64_t index = first / 64;
    uint64_t last_index = index + LARGEST_SMALL_BLOCK / BLOCK_CELL_SPAN;
    uint64_t ends = area->cells[index].ends >> first % 64 << first % 64;
    while (ends == 0 && index < last_index && index + 1 < cell_count(area->region)) {
        ends = area->cells[++index].ends;
    }
    uint64_t size = ends ? (64 * index + (uint64_t)__builtin_ctzll(ends) - first + 1) * GRAIN : 0;
    return size <= LARGEST_SMALL_BLOCK ? size : 0;
}

static bool find_large(struct block_map *map, uint64_t address, struct heap_block *block) {
    const struct range *range = ranges_find(&map->large, address);
    if (!range && (range = ranges_find(&map->large, address - 1))) {
        /* A block that glibc has mapped by itself ends where the next mapping starts, and is larger
         * than was asked for. So a pointer to there is to that mapping. */
        uint64_t page = map->still->page_size;
        range = address % page == 0 && range->low % page != 0 ? NULL : range;
    }
    if (!range) {
        return false;
    }
    *block = block_at(area_at(map, range->low), range->low, range->high - range->low);
    return true;
}

bool block_map_find(struct block_map *map, uint64_t address, struct heap_block *block) {
    const struct block_area *area = area_at(map, address);
    if (!area) {
        return find_large(map, address, block);
    }
    uint64_t grain = (address - area->region->start) / GRAIN;
    uint64_t index = grain / 64;
    uint64_t starts = area->cells[index].starts << (63 - grain % 64) >> (63 - grain % 64);
    while (starts == 0 && index > 0 && grain / 64 - index < LARGEST_SMALL_BLOCK / BLOCK_CELL_SPAN) {
        starts = area->cells[--index].starts;
    }
    uint64_t first = starts ? 64 * index + 63 - (uint64_t)__builtin_clzll(starts) : 0;
    uint64_t size = starts ? small_size(area, first) : 0;
    if (size == 0) {
        return find_large(map, address, block);
    }
    *block = block_at(area, area->region->start + first * GRAIN, size);
    return address <= block->address + size;
}

static bool next_in_area(struct block_map *map, const struct block_area *area,
                         enum block_choice choice, uint64_t address, struct heap_block *block) {
    const struct region *region = area->region;
    for (uint64_t at = address > region->start ? address : region->start; at < region->end;) {
        uint64_t grain = (at - region->start + GRAIN - 1) / GRAIN;
        const struct block_cell *cell = &area->cells[grain / 64];
        uint64_t chosen = choice == BLOCKS_LEADING ? cell->leaders : cell->starts & ~cell->marks;
        chosen >>= grain % 64;
        if (chosen != 0) {
            return block_map_find(
                map, region->start + (grain + (uint64_t)__builtin_ctzll(chosen)) * GRAIN, block);
        }
        at = region->start + (grain / 64 + 1) * BLOCK_CELL_SPAN;
        /* A block of terabytes has that many cells, all empty. */
        const struct range *large = cell->starts ? ranges_find(&map->large, at) : NULL;
        at = large && large->low < at ? large->high : at;
    }
    return false;
}

bool block_map_next(struct block_map *map, enum block_choice choice, uint64_t address,
                    struct heap_block *block) {
    size_t count = areas_up_to(map, address);
    for (size_t i = count > 0 ? count - 1 : 0; i < map->areas.count; i++) {
        if (next_in_area(map, &map->areas.items[i], choice, address, block)) {
            return true;
        }
    }
    return false;
}

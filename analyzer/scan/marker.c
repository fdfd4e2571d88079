#include "scan/marker.h"

#include "profile/sink.h"

#include <string.h>

#define WORD sizeof(uint64_t)
/* Runtimes keep tags in the bits that no address uses. */
#ifdef __x86_64__
#define ADDRESS_MASK ((UINT64_C(1) << 47) - 1)
#else
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#endif
/* A long range is taken in pieces, so that an array of pointers does not fill the frontier. */
#define PIECE (UINT64_C(64) << 10)
#define PREFETCH_DISTANCE ((size_t)8)
#define PREFETCHED_BYTES 128
#define CACHE_LINE 64
#define MOST_DOUBTFUL ((size_t)1 << 20)
#define LOST_ROOT PROFILE_NONE

/* The way to a block: a root, and the rows of the last two sampled blocks on the way that differ.
 */
struct marker_path {
    uint32_t root, last, before_last;
};

struct marker_range {
    uint64_t start, end;
    uint32_t path;
};

static uint32_t number_path(struct marker *marker, struct marker_path path) {
    uint32_t number = keyed_add(&marker->path_numbers, &path, sizeof path);
    if (number == marker->paths.count) {
        VECTOR_PUSH(marker->paths, path);
    }
    return number;
}

static uint32_t path_from(struct marker *marker, uint32_t root) {
    return number_path(marker, (struct marker_path){root, PROFILE_NONE, PROFILE_NONE});
}

static void add_to(struct block_tally *tally, uint64_t size) {
    tally->objects++;
    tally->bytes += size;
}

static void add_by_size(struct size_tallies *tallies, uint64_t size) {
    unsigned exponent = size > 1 ? 64 - (unsigned)__builtin_clzll(size - 1) : 0;
    add_to(&tallies->classes[exponent < MARKER_SIZE_CLASSES ? exponent : MARKER_SIZE_CLASSES - 1],
           size);
}

static struct size_tallies *tallies_of(struct marker *marker, uint32_t root) {
    if (root >= marker->held_by_root.count) {
        VECTOR_EXTEND(marker->held_by_root, (size_t)root + 1);
    }
    struct size_tallies **tallies = &marker->held_by_root.items[root];
    return *tallies ? *tallies : (*tallies = NEW(struct size_tallies, 1));
}

/* Records what has become of a block, and returns the path for the blocks that it holds. */
static uint32_t judge(struct marker *marker, const struct heap_block *block, enum sample_fate fate,
                      uint32_t path_number) {
    struct marker_path path = marker->paths.items[path_number];
    struct sampled_block *sample = samples_find(marker->samples, block->address);
    if (!sample) {
        return path_number;
    }
    sample->fate = fate;
    sample->root = path.root;
    sample->by_way_of = path.last == sample->row ? path.before_last : path.last;
    return path.last == sample->row
               ? path_number
               : number_path(marker, (struct marker_path){path.root, sample->row, path.last});
}

static void mark(struct marker *marker, const struct heap_block *block, enum sample_fate fate,
                 uint32_t path) {
    block->cell->marks |= block->bit;
    const struct sampled_block *sample =
        marker->trusts_sample_sizes ? samples_find(marker->samples, block->address) : NULL;
    uint64_t size = sample ? sample->entry.size : block->size;
    add_to(fate == SAMPLE_HELD ? &marker->held : &marker->lost, size);
    if (marker->tallies_sizes && fate != SAMPLE_LOST_DIRECTLY) {
        add_by_size(fate == SAMPLE_HELD ? tallies_of(marker, marker->paths.items[path].root)
                                        : &marker->lost_indirectly,
                    size);
    }
    VECTOR_PUSH(marker->frontier,
                {block->address, block->address + block->size, judge(marker, block, fate, path)});
}

static void follow(struct marker *marker, uint64_t address, uint32_t path) {
    struct heap_block block;
    if (!block_map_find(marker->map, address, &block)) {
        return;
    }
    if (!(block.cell->marks & block.bit)) {
        mark(marker, &block, marker->leader ? SAMPLE_LOST_INDIRECTLY : SAMPLE_HELD, path);
    } else if ((block.cell->leaders & block.bit) && block.address != marker->leader) {
        block.cell->leaders &= ~block.bit;
        judge(marker, &block, SAMPLE_LOST_INDIRECTLY, path);
        add_by_size(&marker->lost_indirectly, block.size);
    }
}

static uint64_t address_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word & ADDRESS_MASK;
}

/* Packed structures hold pointers at any offset. But bytes there are more often chance, so they get
 * their turn last, and do not decide which root a block is put down to. */
static NOINLINE void note_unaligned(struct marker *marker, const uint8_t *bytes, uint32_t path) {
    for (size_t offset = 1; offset < WORD; offset++) {
        uint64_t address = address_at(bytes + offset);
        if (!marker_wants(marker, address)) {
            continue;
        }
        if (marker->leader || marker->doubtful.count >= MOST_DOUBTFUL) {
            follow(marker, address, path);
        } else {
            VECTOR_PUSH(marker->doubtful, {address, address, path});
        }
    }
}

static inline bool may_have_unaligned(const uint8_t *bytes, uint64_t lowest, uint64_t span) {
    bool may = false;
#pragma GCC unroll 7
    for (size_t offset = 1; offset < WORD; offset++) {
        may |= address_at(bytes + offset) - lowest <= span;
    }
    return may;
}

/* The range goes on for `more` bytes, which a word may reach into. */
static void follow_words(struct marker *marker, const uint8_t *bytes, size_t size, uint64_t more,
                         uint32_t path) {
    const uint64_t lowest = marker->map->lowest;
    const uint64_t span = marker->map->highest - lowest;
    for (size_t at = 0; at + WORD <= size; at += WORD) {
        uint64_t words[2] = {0};
        bool has_next = at + 2 * WORD <= size + more;
        memcpy(&words[0], bytes + at, WORD);
        memcpy(&words[1], bytes + at + (has_next ? WORD : 0), WORD);
        if ((words[0] | words[1]) == 0) {
            continue;
        }
        if ((words[0] & ADDRESS_MASK) - lowest <= span) {
            if (at + (PREFETCH_DISTANCE + 1) * WORD <= size) {
                block_map_prefetch(marker->map, address_at(bytes + at + PREFETCH_DISTANCE * WORD));
            }
            follow(marker, words[0] & ADDRESS_MASK, path);
        }
        if (has_next && UNLIKELY(may_have_unaligned(bytes + at, lowest, span))) {
            note_unaligned(marker, bytes + at, path);
        }
    }
}

/* Returns the first address from `start` on whose page was copied, or `end`. */
static uint64_t skip_untouched(const struct still *still, const struct region *region,
                               uint64_t start, uint64_t end) {
    while (start < end) {
        uint64_t page = (start - region->start) / still->page_size;
        uint64_t later = region->copied[page / 64] >> page % 64;
        if (later & 1) {
            return start;
        }
        page += later ? (uint64_t)__builtin_ctzll(later) : 64 - page % 64;
        start = region->start + page * still->page_size;
    }
    return end;
}

static const struct region *region_of(const struct marker *marker, uint64_t address) {
    const struct block_area *area = marker->map->recent;
    return area && address >= area->region->start && address < area->region->end
               ? area->region
               : still_region_at(marker->map->still, address);
}

static void look_through(struct marker *marker, struct marker_range range) {
    const struct region *region = region_of(marker, range.start);
    if (region && range.end > region->end) {
        VECTOR_PUSH(marker->frontier, {region->end, range.end, range.path});
        range.end = region->end;
    }
    if (!region || !region->bytes) {
        return;
    }
    if (range.end - range.start > PIECE) {
        range.start = skip_untouched(marker->map->still, region, range.start, range.end);
    }
    uint64_t size = range.end - range.start < PIECE ? range.end - range.start : PIECE;
    follow_words(marker, region->bytes + (range.start - region->start), size,
                 range.end - range.start - size, range.path);
    if ((range.start += size) < range.end) {
        VECTOR_PUSH(marker->frontier, range);
    }
}

/* Returns the first few bytes of a range, if it lies near the last that was looked at. */
static const uint8_t *start_of(const struct marker *marker, const struct marker_range *range,
                               size_t *size) {
    const struct region *region = marker->map->recent ? marker->map->recent->region : NULL;
    bool is_near =
        region && region->bytes && range->start >= region->start && range->end <= region->end;
    *size = !is_near                                       ? 0
            : range->end - range->start < PREFETCHED_BYTES ? range->end - range->start
                                                           : PREFETCHED_BYTES;
    return is_near ? region->bytes + (range->start - region->start) : NULL;
}

/* A block costs two misses of the cache: for its bytes, and for the cells that they point to. Both
 * are asked for ahead of its turn. */
static void prefetch_ahead(const struct marker *marker, const struct marker_range *next,
                           size_t left) {
    size_t size;
    if (left > 2 * PREFETCH_DISTANCE) {
        const uint8_t *bytes = start_of(marker, next + 2 * PREFETCH_DISTANCE, &size);
        for (size_t at = 0; size > 0 && at < size + CACHE_LINE - 1; at += CACHE_LINE) {
            __builtin_prefetch(bytes + (at < size ? at : size - 1));
        }
    }
    if (left > PREFETCH_DISTANCE) {
        const uint8_t *bytes = start_of(marker, next + PREFETCH_DISTANCE, &size);
        for (size_t at = 0; at + WORD <= size; at += WORD) {
            block_map_prefetch(marker->map, address_at(bytes + at));
        }
    }
}

void marker_drain(struct marker *marker) {
    while (marker->head < marker->frontier.count) {
        struct marker_range *ranges = marker->frontier.items;
        size_t left = marker->frontier.count - marker->head;
        if (marker->head > left && marker->head > PIECE) {
            memcpy(ranges, ranges + marker->head, left * sizeof *ranges);
            marker->frontier.count = left;
            marker->head = 0;
        }
        prefetch_ahead(marker, ranges + marker->head, left);
        look_through(marker, ranges[marker->head++]);
    }
    marker->head = marker->frontier.count = 0;
}

bool marker_wants(struct marker *marker, uint64_t word) {
    struct heap_block block;
    return block_map_may_hold(marker->map, word & ADDRESS_MASK) &&
           block_map_find(marker->map, word & ADDRESS_MASK, &block) &&
           !(block.cell->marks & block.bit);
}

void marker_add_word(struct marker *marker, uint64_t word, uint32_t root) {
    if (marker_wants(marker, word)) {
        follow(marker, word & ADDRESS_MASK, path_from(marker, root));
    }
}

void marker_add_range(struct marker *marker, uint64_t start, uint64_t end, uint32_t root) {
    struct marker_range range = {(start + WORD - 1) / WORD * WORD, end, path_from(marker, root)};
    if (range.start < end) {
        VECTOR_PUSH(marker->frontier, range);
    }
}

/* Following these may find more of them. */
static void follow_doubtful(struct marker *marker) {
    for (size_t i = 0; i < marker->doubtful.count; i++) {
        struct marker_range word = marker->doubtful.items[i];
        follow(marker, word.start, word.path);
        marker_drain(marker);
    }
}

/* A lost block leads until another is found to hold it. So of a cycle, one is lost directly. */
static void judge_the_lost(struct marker *marker) {
    uint32_t path = path_from(marker, LOST_ROOT);
    struct heap_block block;
    for (uint64_t at = 0; block_map_next(marker->map, BLOCKS_UNMARKED, at, &block);
         at = block.address + block.size) {
        block.cell->leaders |= block.bit;
        marker->leader = block.address;
        mark(marker, &block, SAMPLE_LOST_DIRECTLY, path);
        marker_drain(marker);
    }
    for (uint64_t at = 0;
         marker->tallies_sizes && block_map_next(marker->map, BLOCKS_LEADING, at, &block);
         at = block.address + block.size) {
        add_by_size(&marker->lost_directly, block.size);
    }
}

void marker_finish(struct marker *marker) {
    marker_drain(marker);
    follow_doubtful(marker);
    judge_the_lost(marker);
}

void marker_free(struct marker *marker) {
    FOR_EACH (tallies, marker->held_by_root) {
        free(*tallies);
    }
    free(marker->held_by_root.items);
    free(marker->frontier.items);
    free(marker->doubtful.items);
    free(marker->paths.items);
    keyed_free(&marker->path_numbers);
}

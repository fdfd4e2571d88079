#include "scan/glibc.h"

#include "support/keyed.h"

#include <string.h>

/* Offsets from an arena's pointer to its top chunk. */
enum { BINS = 16, NEXT = 2064, SYSTEM_MEMORY = 2088, ARENA_END = 2104, FAST_BINS = 80 };
#define HEAP_ALIGNMENT (UINT64_C(64) << 20)

struct span {
    uint64_t start, first, last, end;
};

struct walker {
    const struct still *still;
    struct heap_visitor *visitor;
    struct keyed freed;
    VECTOR(struct span) spans;
};

static uint64_t word(const struct walker *walker, uint64_t address) {
    return still_word_at(walker->still, address);
}

static uint64_t size_of(const struct walker *walker, uint64_t chunk) {
    return word(walker, chunk + 8) & ~UINT64_C(7);
}

static bool is_arena(const struct walker *walker, uint64_t top) {
    for (uint64_t bin = top; bin < top + 127 * 16; bin += 16) {
        if (word(walker, word(walker, bin + BINS) + 24) != bin) {
            return false;
        }
    }
    return word(walker, top + SYSTEM_MEMORY) != 0;
}

static uint64_t find_main_arena(const struct walker *walker) {
    FOR_EACH (region, walker->still->regions) {
        if (region->bytes && strstr(region->path, "/libc")) {
            for (uint64_t top = region->start; top < region->end; top += 8) {
                if (is_arena(walker, top)) {
                    return top;
                }
            }
        }
    }
    return 0;
}

static void note_list(struct walker *walker, uint64_t address, uint64_t to_block) {
    while (address &&
           keyed_find(&walker->freed, &(uint64_t){address + to_block}, 8) == KEYED_ABSENT) {
        address += to_block;
        keyed_add(&walker->freed, &address, 8);
        address = word(walker, address) ^ (address >> 12);
    }
}

static void note_cache(struct walker *walker, uint64_t thread_pointer) {
    for (uint64_t slot = thread_pointer - 8; slot > thread_pointer - 4096; slot -= 8) {
        uint64_t cache = word(walker, slot);
        if (cache % 16 == 0 && size_of(walker, cache - 16) == 0x290) {
            keyed_add(&walker->freed, &cache, 8);
            for (uint64_t bin = 0; bin < 64; bin++) {
                note_list(walker, word(walker, cache + 128 + 8 * bin), 0);
            }
            return;
        }
    }
}

static bool walk_span(struct walker *walker, struct span span, bool visits) {
    uint64_t chunk = span.first;
    while (chunk < span.last) {
        uint64_t size = size_of(walker, chunk), block = chunk + 16;
        if (size < 16 || size > span.last - chunk) {
            return false;
        }
        if (visits && size > 16 && word(walker, chunk + size + 8) & 1 &&
            keyed_find(&walker->freed, &block, 8) == KEYED_ABSENT) {
            walker->visitor->block(walker->visitor, block, size - 8);
        }
        chunk += size;
    }
    return true;
}

static void note_arena(struct walker *walker, uint64_t top, bool is_main) {
    uint64_t last = word(walker, top), end = last + size_of(walker, last);
    for (uint64_t bin = top - FAST_BINS; bin < top; bin += 8) {
        note_list(walker, word(walker, bin), 16);
    }
    if (is_main) {
        uint64_t start = end - word(walker, top + SYSTEM_MEMORY);
        VECTOR_PUSH(walker->spans, (struct span){start, start, last, end});
        VECTOR_PUSH(walker->spans, (struct span){top - 96, 0, 0, top + ARENA_END});
        return;
    }
    for (uint64_t heap = last & -HEAP_ALIGNMENT; heap && walker->spans.count < 9999;) {
        uint64_t previous = word(walker, heap + 8);
        end = heap + word(walker, heap + 16);
        VECTOR_PUSH(walker->spans,
                    (struct span){heap, previous ? heap + 48 : (top + ARENA_END + 15) & -16UL,
                                  last ? last : end - 16, end});
        last = 0;
        heap = previous;
    }
}

static void visit_mapped(struct walker *walker, const struct region *region) {
    for (uint64_t page = region->start; page < region->end;) {
        uint64_t size = size_of(walker, page);
        if (word(walker, page) == 0 && (word(walker, page + 8) & 0xfff) == 2 && size &&
            size <= region->end - page) {
            walker->visitor->segment(walker->visitor, page, page + size);
            walker->visitor->block(walker->visitor, page + 16, size - 16);
            page += size;
        } else {
            page += walker->still->page_size;
        }
    }
}

struct heap_walk glibc_walk(const struct still *still, struct heap_visitor *visitor) {
    struct walker walker = {.still = still, .visitor = visitor};
    struct heap_walk walk = {.coverage = HEAP_WHOLE, .allocator = "glibc"};
    uint64_t main = find_main_arena(&walker);
    for (uint64_t top = main; top && walker.spans.count < 9999;) {
        note_arena(&walker, top, top == main);
        top = word(&walker, top + NEXT) + 96;
        top = top == main ? 0 : top;
    }
    FOR_EACH (thread, still->threads) {
        note_cache(&walker, thread->thread_pointer);
    }
    FOR_EACH (span, walker.spans) {
        if (still_bytes_at(still, span->start, span->end - span->start) &&
            walk_span(&walker, *span, false)) {
            visitor->segment(visitor, span->start, span->end);
            walk_span(&walker, *span, true);
        } else {
            walk = (struct heap_walk){HEAP_IN_PART, "glibc", "a heap is damaged", true};
        }
    }
    FOR_EACH (region, still->regions) {
        bool is_heap = false;
        FOR_EACH (span, walker.spans) {
            is_heap |= span->first && span->start < region->end && span->end > region->start;
        }
        if (region->bytes && !*region->path && !is_heap) {
            visit_mapped(&walker, region);
        }
    }
    keyed_free(&walker.freed);
    free(walker.spans.items);
    return walk;
}

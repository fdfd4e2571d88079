#include "scan/glibc_survey.h"

#include "base/system.h"

void glibc_give_up(struct glibc_survey *survey, enum heap_coverage coverage, bool is_worth_retrying,
                   const char *trouble) {
    if (coverage < survey->result.coverage) {
        survey->result.coverage = coverage;
        survey->result.trouble = trouble;
    }
    survey->result.is_worth_retrying |= is_worth_retrying;
}

static uint64_t read_running(struct glibc_survey *survey, uint64_t address) {
    struct glibc_running *running = survey->running;
    uint64_t offset = address % sizeof running->page;
    uint64_t word = 0;
    bool is_read = system_read_at(running->memory, running->page, sizeof running->page,
                                  address - offset) == sizeof running->page;
    survey->window = running->page;
    survey->window_start = address - offset;
    survey->window_size = is_read ? sizeof running->page - (sizeof word - 1) : 0;
    if (offset < survey->window_size) {
        memcpy(&word, running->page + offset, sizeof word);
    }
    return word;
}

uint64_t glibc_word_elsewhere(struct glibc_survey *survey, uint64_t address) {
    const struct region *region = still_region_at(survey->still, address);
    if (survey->running) {
        /* A stray word may point into a device. An arena may be newer than the map. */
        return !region || (region->is_writable && !region->is_shared)
                   ? read_running(survey, address)
                   : 0;
    }
    if (region && region->bytes) {
        survey->window = region->bytes;
        survey->window_start = region->start;
        survey->window_size = region->end - region->start - (sizeof(uint64_t) - 1);
    }
    return still_word_at(survey->still, address);
}

/* Returns the index of the first region that ends after the address. */
static size_t first_region_from(const struct still *still, uint64_t address) {
    size_t low = 0;
    for (size_t high = still->regions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (still->regions.items[middle].end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static uint64_t next_copied_in(const struct still *still, const struct region *region,
                               uint64_t from) {
    uint64_t pages = region->bytes ? (region->end - region->start) / still->page_size : 0;
    uint64_t page = from > region->start ? (from - region->start) / still->page_size : 0;
    for (; page < pages; page = (page | 63) + 1) {
        uint64_t bits = region->copied[page / 64] >> page % 64;
        if (bits) {
            uint64_t found =
                region->start + (page + (uint64_t)__builtin_ctzll(bits)) * still->page_size;
            return found > from ? found : from;
        }
    }
    return GLIBC_NO_ADDRESS;
}

uint64_t glibc_next_copied(const struct glibc_survey *survey, uint64_t from, uint64_t limit) {
    const struct still *still = survey->still;
    for (size_t i = first_region_from(still, from);
         i < still->regions.count && still->regions.items[i].start < limit; i++) {
        uint64_t found = next_copied_in(still, &still->regions.items[i], from);
        if (found < limit) {
            return found;
        }
    }
    return limit;
}

static bool is_anonymous(const struct region *region) {
    static const char huge_pages[] = "/anon_hugepage";
    return !region->is_shared && (region->path[0] != '/' ||
                                  strncmp(region->path, huge_pages, sizeof huge_pages - 1) == 0);
}

uint64_t glibc_next_unclaimed(const struct glibc_survey *survey, uint64_t from) {
    while ((from = glibc_next_copied(survey, from, GLIBC_NO_ADDRESS)) != GLIBC_NO_ADDRESS) {
        const struct region *region = still_region_at(survey->still, from);
        const struct glibc_heap *heap = glibc_heap_at(survey, from);
        const struct glibc_mapping *mapping = glibc_mapping_at(survey, from);
        if (!heap && !mapping && is_anonymous(region)) {
            break;
        }
        from = heap ? heap->end : mapping ? mapping->end : region->end;
    }
    return from;
}

bool glibc_is_anonymous(const struct glibc_survey *survey, uint64_t start, uint64_t end) {
    const struct still *still = survey->still;
    uint64_t reached = start;
    for (size_t i = first_region_from(still, start); i < still->regions.count; i++) {
        const struct region *region = &still->regions.items[i];
        if (reached >= end || region->start > reached || !is_anonymous(region)) {
            break;
        }
        reached = region->end;
    }
    return start < end && reached >= end;
}

static int compare_with_heap(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct glibc_heap *heap = item;
    return address < heap->start ? -1 : address >= heap->end;
}

static int compare_with_mapping(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct glibc_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

struct glibc_heap *glibc_heap_at(const struct glibc_survey *survey, uint64_t address) {
    return survey->heaps.count == 0 ? NULL
                                    : bsearch(&address, survey->heaps.items, survey->heaps.count,
                                              sizeof(struct glibc_heap), compare_with_heap);
}

struct glibc_mapping *glibc_mapping_at(const struct glibc_survey *survey, uint64_t address) {
    return survey->mappings.count == 0
               ? NULL
               : bsearch(&address, survey->mappings.items, survey->mappings.count,
                         sizeof(struct glibc_mapping), compare_with_mapping);
}

bool glibc_set_bit(const struct glibc_heap *heap, uint64_t **bits, uint64_t block) {
    size_t count = (heap->end - heap->start) / CHUNK_ALIGNMENT / 64 + 1;
    uint64_t *words = *bits ? *bits : NEW(uint64_t, count);
    *bits = words;
    bool was_set = glibc_has_bit(heap, *bits, block);
    uint64_t index = (block - heap->start) / CHUNK_ALIGNMENT;
    words[index / 64] |= UINT64_C(1) << index % 64;
    return !was_set;
}

bool glibc_rule_out(struct glibc_survey *survey, uint64_t block) {
    struct glibc_heap *heap = glibc_heap_at(survey, block);
    if (heap) {
        return glibc_set_bit(heap, &heap->no_blocks, block);
    }
    struct glibc_mapping *mapping = glibc_mapping_at(survey, block);
    if (mapping) {
        if (mapping->is_no_block || mapping->block != block) {
            return false;
        }
        mapping->is_no_block = true;
    }
    return true;
}

bool glibc_is_ruled_out(const struct glibc_survey *survey, uint64_t block) {
    const struct glibc_heap *heap = glibc_heap_at(survey, block);
    const struct glibc_mapping *mapping = glibc_mapping_at(survey, block);
    return heap ? glibc_heap_rules_out(heap, block) : mapping && mapping->is_no_block;
}

#include "scan/mimalloc_gauges.h"

#include "base/system.h"
#include "base/text.h"
#include "scan/other_allocator_heap.h"
#include "scan/other_allocator_identity.h"

#include <string.h>
#include <sys/mman.h>

bool mimalloc_gauges_apply_to(const char *allocator) {
    return strcmp(allocator, "mimalloc") == 0;
}

uint64_t mimalloc_gauges_mapped(const struct still *still, const range_vector *pages) {
    uint64_t bytes = 0;
    FOR_EACH (run, *pages) {
        const struct region *region;
        for (uint64_t at = run->low; at < run->high && (region = still_region_at(still, at));
             at = region->end) {
            uint64_t end = region->end < run->high ? region->end : run->high;
            bytes += region->is_writable ? end - at : 0;
        }
    }
    return bytes;
}

/* Puts these bytes of the process into the copy. Their region gets address space for all of it. */
static bool fetch(struct still *still, int memory, uint64_t address, uint64_t size) {
    struct region *region = (struct region *)still_region_at(still, address);
    if (!region || region->is_shared || size > region->end - address) {
        return false;
    }
    if (!region->bytes) {
        void *room = mmap(NULL, region->end - region->start, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        region->bytes = room != MAP_FAILED ? room : NULL;
    }
    return region->bytes && system_read_at(memory, (void *)still_bytes_at(still, address, size),
                                           size, address) == (ssize_t)size;
}

/* Returns the note, or NULL unless it and all its charts are in the copy. */
static const struct allocator_note *fetch_charts(struct still *still, int memory) {
    FOR_EACH (region, still->regions) {
        if (region->is_writable && text_after_prefix(text_base_name(region->path), "libheapprof")) {
            fetch(still, memory, region->start, region->end - region->start);
        }
    }
    const struct allocator_note *note = other_allocator_find_note(still);
    uint64_t slots = note ? (uintptr_t)note->charts : 0;
    bool is_whole = note && note->has_all_pages && !note->is_ahead &&
                    fetch(still, memory, slots, PAGE_CHART_SLOTS * sizeof(uint64_t));
    for (size_t slot = 0; is_whole && slot < PAGE_CHART_SLOTS; slot++) {
        uint64_t chart = still_word_at(still, slots + slot * sizeof(uint64_t));
        is_whole = chart == 0 || fetch(still, memory, chart, sizeof(struct page_chart));
    }
    return is_whole ? note : NULL;
}

bool mimalloc_gauges_read_mapped(struct still *still, int memory, uint64_t *bytes) {
    const struct allocator_note *note = fetch_charts(still, memory);
    bool is_read = note != NULL;
    if (is_read) {
        range_vector pages = other_allocator_pages(still, note);
        *bytes = mimalloc_gauges_mapped(still, &pages);
        free(pages.items);
    }
    FOR_EACH (region, still->regions) {
        if (region->bytes) {
            munmap((void *)region->bytes, region->end - region->start);
            region->bytes = NULL;
        }
    }
    return is_read;
}

#include "scan/own_memory.h"

#include "base/own_ranges.h"
#include "target/proc_ledger.h"

#include <string.h>

/* An older library has no note. */
static const struct own_ranges_note *find_note(const struct still *still,
                                               const struct scanned_module *library) {
    FOR_EACH (region, still->regions) {
        if (!region->bytes || !region->is_writable || strcmp(region->path, library->path) != 0) {
            continue;
        }
        for (uint64_t at = 0; at < region->end - region->start;
             at += sizeof(struct own_ranges_note)) {
            if (memcmp(region->bytes + at, OWN_RANGES_MAGIC, sizeof OWN_RANGES_MAGIC) == 0) {
                return (const void *)(region->bytes + at);
            }
        }
    }
    return NULL;
}

static void add_listed_ranges(range_vector *ranges, const struct still *still,
                              const struct own_ranges_note *note) {
    for (size_t i = 0; note && i < OWN_RANGES_SLOTS; i++) {
        uint64_t slot = still_word_at(still, (uintptr_t)note->slots + i * sizeof slot);
        uint64_t start = own_range_start(slot);
        if (slot != 0) {
            VECTOR_PUSH(*ranges, {start, start + own_range_size(slot), own_range_is_root(slot)});
        }
    }
}

range_vector own_memory_find(const struct still *still, const module_vector *modules) {
    range_vector ranges = {0};
    FOR_EACH (library, *modules) {
        if (proc_is_library_path(library->path)) {
            VECTOR_PUSH(ranges, {library->start, library->end});
            add_listed_ranges(&ranges, still, find_note(still, library));
        }
    }
    const struct ledger_header *header = ledger_header(&still->ledger.ledger);
    for (unsigned extent = 0; header && extent < LEDGER_EXTENTS; extent++) {
        const struct ledger_directory_entry *entry = &header->directory[extent];
        if (entry->kind != EXTENT_ABSENT && entry->address != 0) {
            VECTOR_PUSH(ranges, {entry->address, entry->address + entry->size});
        }
    }
    FOR_EACH (region, still->regions) {
        if (proc_is_ledger_path(region->path)) {
            VECTOR_PUSH(ranges, {region->start, region->end});
        }
    }
    return ranges;
}

#include "scan/own_memory.h"

#include "target/proc_ledger.h"

range_vector own_memory_find(const struct still *still, const module_vector *modules) {
    range_vector ranges = {0};
    const struct scanned_module *library = modules_find(modules, "libheapprof");
    if (library) {
        VECTOR_PUSH(ranges, {library->start, library->end});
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

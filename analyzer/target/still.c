#include "target/still.h"

#include <string.h>
#include <sys/mman.h>

const struct region *still_region_at(const struct still *still, uint64_t address) {
    size_t low = 0;
    size_t high = still->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct region *region = &still->regions.items[middle];
        if (address < region->start) {
            high = middle;
        } else if (address >= region->end) {
            low = middle + 1;
        } else {
            return region;
        }
    }
    return NULL;
}

const void *still_bytes_at(const struct still *still, uint64_t address, uint64_t size) {
    const struct region *region = still_region_at(still, address);
    return region && region->bytes && size <= region->end - address
               ? region->bytes + (address - region->start)
               : NULL;
}

uint64_t still_word_at(const struct still *still, uint64_t address) {
    uint64_t word = 0;
    const void *bytes = still_bytes_at(still, address, sizeof word);
    if (bytes) {
        memcpy(&word, bytes, sizeof word);
    }
    return word;
}

void still_free(struct still *still) {
    if (still->storage) {
        munmap(still->storage, still->storage_size);
    }
    free(still->regions.items);
    free(still->pages.items);
    free(still->threads.items);
    free(still->epoll_words.items);
    ledger_copy_free(&still->ledger);
    string_pool_free(&still->strings);
    *still = (struct still){0};
}

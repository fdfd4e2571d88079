#include "target/ledger_source.h"

#include "base/sharing.h"
#include "base/system.h"
#include "support/error.h"
#include "support/memory.h"

#include <string.h>

/* No writer makes an extent of even half this size. */
#define LARGEST_EXTENT (UINT64_C(1) << 37)

static void *allocate(size_t size) {
    size_t alignment = alignof(struct ledger_header);
    void *bytes = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
    if (!bytes) {
        memory_exhausted();
    }
    return bytes;
}

void *ledger_source_allocate(size_t size) {
    return memset(allocate(size), 0, size);
}

bool ledger_source_fill(const struct ledger_source *source, void *bytes, size_t size,
                        uint64_t position) {
    if (!source->first_page) {
        return system_read_at(source->descriptor, bytes, size, position) == (ssize_t)size;
    }
    void *mapped;
    if (position > source->shared_size || size > source->shared_size - position ||
        sharing_map_further(source->first_page, 0, position + size, &mapped) < 0) {
        return false;
    }
    memcpy(bytes, (const char *)mapped + position, size);
    system_unmap(mapped, position + size);
    return true;
}

uint64_t ledger_source_word(const struct ledger_source *source, uint64_t position) {
    uint64_t word = 0;
    ledger_source_fill(source, &word, sizeof word, position);
    return word;
}

bool ledger_source_reaches(const struct ledger_source *source, uint64_t end) {
    char last;
    return ledger_source_fill(source, &last, 1, end - 1);
}

void *ledger_source_read(const struct ledger_source *source, uint64_t position, uint64_t size) {
    /* The last byte is tried first, so that a damaged size takes no memory. */
    void *bytes =
        size > 0 && size <= LARGEST_EXTENT && ledger_source_reaches(source, position + size)
            ? allocate(size)
            : NULL;
    if (!bytes || !ledger_source_fill(source, bytes, size, position)) {
        free(bytes);
        error_record("is truncated. Copy the whole file.");
        return NULL;
    }
    return bytes;
}

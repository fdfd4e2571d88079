/* A list of the memory that the library has mapped, for a scan or an account to read from outside.
 * They find it by looking through the library's data, and a new layout needs a new magic text.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_OWN_RANGES_H
#define HEAPPROF_BASE_OWN_RANGES_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OWN_RANGES_MAGIC "heapprof ranges"
/* A range that finds no room is not listed, and is then taken for the program's. */
#define OWN_RANGES_SLOTS 4096

/* A slot is 0, or first page << 28 | pages << 1 | whether the range is a root. Being one word, it
 * is true at any instant. */
#define OWN_RANGES_PAGE UINT64_C(4096)
#define OWN_RANGES_START_SHIFT 28

struct own_ranges_note {
    /* It lies within one page, since only pages that have been written are copied. */
    alignas(32) char magic[sizeof OWN_RANGES_MAGIC];
    _Atomic uint64_t *slots;
};

static inline uint64_t own_range_start(uint64_t slot) {
    return (slot >> OWN_RANGES_START_SHIFT) * OWN_RANGES_PAGE;
}

static inline uint64_t own_range_size(uint64_t slot) {
    return (slot % (UINT64_C(1) << OWN_RANGES_START_SHIFT) >> 1) * OWN_RANGES_PAGE;
}

/* See system_map_root. */
static inline bool own_range_is_root(uint64_t slot) {
    return slot & 1;
}

/* Call these while the memory is mapped: after the one call, and before the other. */
void own_ranges_add(const void *memory, size_t size, bool is_root);
void own_ranges_remove(const void *memory);

#endif

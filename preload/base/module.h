/* What a profile needs to know of a program or shared library, and how a loaded image and a file
 * are recognised as the same build. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_MODULE_H
#define HEAPPROF_BASE_MODULE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MODULE_MAX_SEGMENTS 8
#define MODULE_MAX_BUILD_ID 64
/* This many bytes of .eh_frame_hdr go into a fingerprint. */
#define MODULE_FINGERPRINT_BYTES 1024

struct module_build {
    /* This stands in for a missing build id: see module_fingerprint. It is 0 if there is a build
     * id. */
    uint64_t fingerprint;
    uint32_t id_size;
    uint8_t id[MODULE_MAX_BUILD_ID];
};

struct module_segment {
    uint64_t address, size, file_offset;
};

/* This holds no pointer, so the ledger stores it as it is. */
struct module {
    uint32_t id;
    uint32_t segment_count;
    uint64_t bias;       /* address in memory minus address in the file, when first seen */
    uint64_t first_seen; /* calendar nanoseconds */
    struct module_build build;
    struct module_segment segments[MODULE_MAX_SEGMENTS]; /* the executable ones */
};

/* Looks for a build id among the notes of one PT_NOTE segment. */
bool module_find_build_id(struct module_build *build, const void *notes, size_t size,
                          uint64_t alignment);

/* Returns a hash of the segment sizes and of where the first functions start. `frame_table` is the
 * start of the PT_GNU_EH_FRAME segment, MODULE_FINGERPRINT_BYTES at most. */
uint64_t module_fingerprint(const Elf64_Phdr *headers, size_t header_count, const void *frame_table,
                            size_t frame_table_size);

bool module_same_build(const struct module_build *one, const struct module_build *other);

#endif

/* A heap dump in text, as jemalloc, gperftools and Go write it: its counts as they were sampled,
 * and its stacks as they were walked. text_profile.h makes a profile of one. */
#ifndef HEAPPROF_FORMATS_TEXT_DUMP_H
#define HEAPPROF_FORMATS_TEXT_DUMP_H

#include "formats/memory_map.h"
#include "support/keyed.h"

enum text_dump_kind {
    TEXT_DUMP_JEMALLOC,
    TEXT_DUMP_GPERFTOOLS, /* its heap profiler, which records every block */
    TEXT_DUMP_TCMALLOC,   /* its sample of the live blocks */
    TEXT_DUMP_GROWTH,     /* the calls that made tcmalloc take memory from the system */
    TEXT_DUMP_GO,
};

struct text_amount {
    double objects, bytes;
};

struct text_counts {
    struct text_amount live, allocated;
};

struct text_frame {
    uint64_t address;            /* of the call: the return address minus one */
    const char *function, *file; /* only Go gives these; they belong to the dump */
    int64_t line;
};

struct text_row {
    struct text_counts counts;
    uint32_t first_frame, depth; /* in `stacks`, innermost first */
};

struct text_dump {
    enum text_dump_kind kind;
    int64_t rate;
    struct text_counts total; /* as the header states it */
    VECTOR(struct text_row) rows;
    VECTOR(uint32_t) stacks;
    VECTOR(struct text_frame) frames; /* each only once */
    struct keyed frame_numbers;
    struct string_pool strings;
    struct memory_map map;
};

/* Returns whether the unread text begins like such a dump. */
bool text_dump_is_next(const struct text_file *file);
/* Fills a zeroed dump, which the text must outlive. The caller frees it, also after a failure. */
bool text_dump_read(struct text_dump *dump, struct text_file *file);
void text_dump_free(struct text_dump *dump);

#endif

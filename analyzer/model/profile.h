/* A profile in memory: all that a pprof file holds, with every reference checked and turned into
 * an index. Every string is a name (support/names.h), and may be anything but printable. */
#ifndef HEAPPROF_MODEL_PROFILE_H
#define HEAPPROF_MODEL_PROFILE_H

#include "support/file.h"
#include "support/temp.h"

#define PROFILE_NONE UINT32_MAX

/* What readers accept. */
#define PROFILE_MOST_TYPES 32
#define PROFILE_MOST_ENTRIES 4000000  /* in each table */
#define PROFILE_MOST_FRAMES 128000000 /* in all stacks together */
#define PROFILE_DEEPEST_STACK 16384

struct value_type {
    const char *type, *unit;
};

struct mapping {
    uint64_t start, limit, file_offset;
    const char *path, *build_id;
    bool has_functions, has_files, has_lines, has_inlines;
};

struct line {
    const char *function, *system_name, *file;
    int64_t number, column, function_start;
};

struct location {
    uint64_t address;
    uint32_t mapping;                /* or PROFILE_NONE */
    uint32_t first_line, line_count; /* innermost first; all but the last were inlined */
    bool folded;
};

struct label {
    const char *key, *text, *unit;
    int64_t number;
};

struct sample {
    uint32_t first_location, depth; /* in `stacks`, innermost first */
    uint32_t first_label, label_count;
};

struct profile {
    const char *title; /* for messages */
    VECTOR(struct value_type) types;
    VECTOR(struct sample) samples;
    VECTOR(int64_t) values; /* types.count for each sample */
    VECTOR(uint32_t) stacks;
    VECTOR(struct label) labels;
    VECTOR(struct location) locations;
    VECTOR(struct line) lines;
    VECTOR(struct mapping) mappings;
    VECTOR(const char *) comments;
    struct value_type period_type;
    int64_t period, time, duration;
    const char *default_type, *drop_frames, *keep_frames, *documentation;
    byte_vector gzip_extra;
};

struct profile *profile_create(const char *title);
void profile_free(struct profile *profile);

/* The value of the comment "#key=value", or NULL. */
const char *profile_fact(const struct profile *profile, const char *key);
/* -1 if it is absent. */
int64_t profile_number_fact(const struct profile *profile, const char *key);

/* Where the sample type with this name is, or -1. */
int profile_find_type(const struct profile *profile, const char *type);
/* Bytes between samples, or 0 if this is no heap profile. */
int64_t profile_rate(const struct profile *profile);

/* Whether heapprof wrote both, of one process. */
bool profile_same_process(const struct profile *one, const struct profile *other);
/* Whether the name stands for an address that no symbol covers, as in "app+0x1a2b". */
bool profile_is_offset(const char *function);

#endif

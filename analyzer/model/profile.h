/* A profile in memory: all that a pprof file holds, with every reference checked and turned into an
 * index. Its strings all lie in its own pool, so they are freed with it, and within one profile
 * they can be compared by their pointers. They may hold any bytes: do not print them as they are.
 */
#ifndef HEAPPROF_MODEL_PROFILE_H
#define HEAPPROF_MODEL_PROFILE_H

#include "profile/schema.h"
#include "support/file.h"
#include "support/temp.h"

/* The readers refuse a profile that is over these limits. */
#define PROFILE_MOST_TYPES 32
#define PROFILE_MOST_ENTRIES 4000000  /* in each table */
#define PROFILE_MOST_FRAMES 128000000 /* in all stacks together */
#define PROFILE_DEEPEST_STACK 16384
#define PROFILE_MOST_NOTES 32000000
#define PROFILE_MOST_MOMENTS 1024

struct location {
    uint64_t address;
    uint32_t mapping;                /* or PROFILE_NONE */
    uint32_t first_line, line_count; /* innermost first; all but the last were inlined */
    bool folded;
};

struct sample {
    uint32_t first_location, depth; /* in `stacks`, innermost first */
    uint32_t first_label, label_count;
    uint32_t first_note, note_count;
};

struct profile {
    const char *title; /* for messages */
    VECTOR(struct value_type) types;
    VECTOR(struct sample) samples;
    VECTOR(int64_t) values; /* types.count for each sample */
    VECTOR(uint32_t) stacks;
    VECTOR(struct label) labels;
    VECTOR(struct note) notes;
    VECTOR(int64_t) moments; /* none if it has no history */
    VECTOR(struct location) locations;
    VECTOR(struct line) lines;
    VECTOR(struct mapping) mappings;
    VECTOR(const char *) comments;
    struct profile_header header;
    bool is_from_text; /* it was read from a heap dump in text, and has the date of that file */
    byte_vector gzip_extra;
    struct string_pool strings;
};

struct profile *profile_create(const char *title);
void profile_free(struct profile *profile);

/* Each of these returns its argument with the profile's own copies of its strings. */
const char *profile_own_string(struct profile *profile, const char *text);
struct value_type profile_own_type(struct profile *profile, struct value_type type);
struct mapping profile_own_mapping(struct profile *profile, struct mapping mapping);
struct line profile_own_line(struct profile *profile, struct line line);
struct label profile_own_label(struct profile *profile, struct label label);

/* Adds a copy of the comment, unless the profile has it already. */
void profile_add_comment(struct profile *profile, const char *text);
void profile_remove_comment(struct profile *profile, const char *text);

/* Returns the value of the comment "#key=value", or NULL. */
const char *profile_fact(const struct profile *profile, const char *key);
/* Returns the fact as a number, or -1 if it is absent or is not a number. */
int64_t profile_number_fact(const struct profile *profile, const char *key);

/* Returns the index of the sample type with this name, or -1. */
int profile_find_type(const struct profile *profile, const char *type);
/* Returns the mean bytes between samples, or 0 if this is no heap profile. */
int64_t profile_rate(const struct profile *profile);

/* In a profile of time or of other events, each row says how many samples it had. Returns the index
 * of that type, or -1 for any other profile. */
int profile_find_sample_count(const struct profile *profile);

bool profile_was_dumped_for(const struct profile *profile, enum dump_reason reason);

/* Returns whether the process's mappings and threads were recorded. If it had none, the profile
 * lacks the type mapped_space all the same. */
bool profile_knows_mappings(const struct profile *profile);
/* Returns the kind that the sample's label names, or SITE_HEAP. Another profiler may mean something
 * else by that label, so ask only of a profile that knows mappings. */
enum site_kind profile_kind_of_sample(const struct profile *profile, const struct sample *sample);

/* Makes it a profile that does not know mappings. */
void profile_drop_mapped(struct profile *profile);

/* Returns the kernel's figures. Nothing is known of them if the profile does not give the total. */
struct resident_reading profile_resident(const struct profile *profile);

/* Returns whether the name stands for an address that no symbol covers, as in "app+0x1a2b". */
bool profile_is_offset(const char *function);

#endif

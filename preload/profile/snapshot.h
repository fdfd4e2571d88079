/* A ledger's contents at one moment, arranged for a profile. Safe inside malloc and signal
 * handlers. It points into the ledger, which must outlive it. */
#ifndef HEAPPROF_PROFILE_SNAPSHOT_H
#define HEAPPROF_PROFILE_SNAPSHOT_H

#include "profile/moments.h"
#include "profile/sink.h"
#include "profile/site_list.h"
#include "profile/table.h"

/* One distinct frame. */
struct snapshot_frame {
    uint64_t frame;
    uint32_t number;                /* in the stacks of the sites */
    struct snapshot_module *module; /* NULL for markers, Python and generated code */
    struct snapshot_frame *next_in_module;
    const char *name;  /* set by names_resolve, if it finds one */
    uint32_t location; /* its index in the profile, or PROFILE_NONE until a stack has used it */
    /* How many other functions have the same code. It is set with the name. */
    uint32_t folded_with;
    uint32_t line;    /* with the file, for generated code whose name has them */
    const char *file; /* or NULL */
    UT_hash_handle hh;
};

struct snapshot_module {
    uint32_t id;
    const struct module *module;
    const char *path;
    struct snapshot_frame *frames;
    size_t frame_count;
    uint32_t first_mapping; /* its index in the profile */
    UT_hash_handle hh;
};

/* The live bytes of one site that were born at about one time. */
struct snapshot_cohort {
    struct snapshot_cohort_key {
        ledger_ref site;
        uint32_t moment; /* the index of the first moment after their births */
        uint64_t born;   /* milliseconds since the process began, rounded down */
    } key;
    uint64_t bytes;
    struct snapshot_cohort *next; /* of the same site */
};

/* The tables keep the order in which things were added. */
struct snapshot {
    struct arena *arena;
    const struct ledger *ledger;
    struct reader_summary summary;
    struct site_values totals;         /* of the heap */
    bool has_mappings;                 /* some site is of a mapping or a thread */
    struct moments moments;            /* none if the ledger has no history */
    struct resident_reading *resident; /* oldest first */
    size_t resident_count;
    struct site_list *sites;
    struct snapshot_frame *frames;
    struct snapshot_frame **numbered_frames;
    struct snapshot_module *modules; /* the main program first, then those that have frames */
};

/* `now` is on the monotonic clock, or is 0 to leave the history out.
 * Returns 0, -ENOMEM, or -EBADMSG for a damaged ledger. */
int snapshot_take(struct snapshot *snapshot, const struct ledger *ledger, uint64_t now,
                  struct arena *arena);

#endif

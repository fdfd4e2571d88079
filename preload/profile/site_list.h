/* The sites of a snapshot, with their stacks. They stay in the order in which they came.
 * Exact mode has so many that they are kept packed.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_SITE_LIST_H
#define HEAPPROF_PROFILE_SITE_LIST_H

#include "ledger/reader.h"
#include "profile/packed.h"

/* One cell of a site's history. */
struct listed_cell {
    uint32_t bin;
    int64_t bytes;
    struct listed_cell *next;
};

/* One site of the ledger, with all its lanes added together. */
struct listed_site {
    struct site_reading reading; /* without its references, but for the thread's name */
    struct snapshot_cohort *cohorts;
    struct listed_cell *cells;
    bool lacks_history;
    struct listed_site *next;
};

/* The frames are numbers, outermost first. */
struct listed_stack {
    uint32_t depth;
    uint32_t kept; /* how many of the outer frames are those of the site before */
    uint32_t frames[READER_MOST_FRAMES];
};

struct site_list {
    struct arena *arena;
    struct packed_place first, end;
    size_t count;
    struct listed_stack stack;  /* that sites are being added to, or that has been read last */
    struct listed_site *recent; /* the sites of that stack, which are not packed yet */
    struct listed_site *spare_sites;
    struct listed_cell *spare_cells;
};

/* The readings that have one key differ only in their lanes, and make one site of the list. Sites
 * come in the order of their first readings, and so do the rows of a profile. */
struct site_list_key {
    uint64_t stack, size_class, rate, kind, thread_name;
};

static inline struct site_list_key site_list_key_of(const struct site_reading *reading) {
    return (struct site_list_key){reading->stack, reading->size_class, reading->rate, reading->kind,
                                  reading->thread_name};
}

/* These two return NULL if the arena fails. */
struct site_list *site_list_create(struct arena *arena);
/* Adds the reading to the present stack's site that has the same key. */
struct listed_site *site_list_add(struct site_list *list, const struct site_reading *reading);
void site_list_add_cell(struct site_list *list, struct listed_site *site, uint32_t bin,
                        int64_t bytes);
/* Call this before changing the stack, and before reading. */
void site_list_end_stack(struct site_list *list);

/* Takes the next site off the list, and sets the list's stack to its own. Returns NULL at the end,
 * or if the arena fails. The site lasts until the next call. */
const struct listed_site *site_list_take(struct site_list *list);

#endif

/* Reading a ledger while it is written, or after its writers have died.
 *
 * A reader waits for no writer and checks every reference. Each site is read at its own instant.
 * Safe inside malloc and signal handlers, if the visitors are. */
#ifndef HEAPPROF_LEDGER_READER_H
#define HEAPPROF_LEDGER_READER_H

#include "base/frame.h"
#include "ledger/ledger.h"
#include "ledger/resident_log.h"
#include "ledger/source_frames.h"

struct site_values {
    uint64_t allocated_objects, allocated_bytes;
    uint64_t live_objects, live_bytes;
    uint64_t peak_bytes;
    uint64_t short_lived_objects, short_lived_bytes;
};

struct site_reading {
    ledger_ref ref;
    ledger_ref stack; /* 0 for the overflow site; the sites of a stack come together */
    uint32_t size_class;
    uint32_t rate; /* 0 for the overflow site, which mixes sizes and rates */
    struct site_values values;
    ledger_ref history;
    uint32_t size_rises, size_falls;
    enum site_kind kind;    /* a pool's site is given as SITE_HEAP */
    ledger_ref thread_name; /* for reader_string */
};

#define READER_MOST_FRAMES (FRAME_MAX_DEPTH + 1)

/* The frames of one stack after another. It starts as zeros. */
struct reader_stack {
    uint32_t depth;
    uint32_t kept; /* how many of the outer frames are those of the stack before */
    uint64_t frames[READER_MOST_FRAMES]; /* outermost first */
    /* The records that the frames are from, and the depth that each ends at. */
    uint32_t part_count;
    struct {
        ledger_ref ref;
        uint32_t depth;
    } parts[READER_MOST_FRAMES];
};

struct reader_summary {
    struct ledger_identity identity;
    uint32_t period;
    uint64_t peak_bytes;
    /* These are on the monotonic clock. An event is a sample, a free or the exit. */
    uint64_t latest_sample, latest_event;
    bool has_exited, has_history;
    bool has_unfiled_part, has_unfiled_blocks; /* the state file could not take them */
    bool is_attached, is_leased;
    struct attachment_figures attachment;
    uint16_t python_state, python_version;
    uint64_t losses[LEDGER_LOSS_KINDS];
};

/* The visits return false if the ledger is damaged, having visited what came before the damage. */

/* Leaves out sites that have counted nothing. */
bool reader_visit_sites(const struct ledger *ledger,
                        void (*visit)(void *context, const struct site_reading *site),
                        void *context);
/* Moves on to the stack of a reading. That costs only as much as the two stacks differ. */
bool reader_load_stack(const struct ledger *ledger, ledger_ref ref, struct reader_stack *stack);
/* Includes the modules of every site that was visited before this call. */
bool reader_visit_modules(const struct ledger *ledger,
                          void (*visit)(void *context, const struct module *module,
                                        const char *path),
                          void *context);
/* A block's `site` is unchecked: compare it with those of the readings. */
void reader_visit_blocks(const struct ledger *ledger,
                         void (*visit)(void *context, const struct ledger_block *block),
                         void *context);
/* Sets `log` to NULL if the ledger has none. */
bool reader_find_resident_log(const struct ledger *ledger, const struct resident_log **log);
/* Visits the cells of a site's history, in no order. Returns false if any part of it is missing. */
bool reader_visit_history(const struct ledger *ledger, const struct site_reading *site,
                          void (*visit)(void *context, uint32_t bin, int64_t bytes), void *context);

/* Returns NULL unless the ledger has this many bytes of records there. */
const void *reader_record(const struct ledger *ledger, ledger_ref ref, size_t size);

/* Returns an empty text unless there is a whole string there. */
const char *reader_string(const struct ledger *ledger, ledger_ref ref);

/* Returns false unless there is a whole record of a frame there. */
bool reader_source_frame(const struct ledger *ledger, uint64_t frame, struct source_frame *source);

void reader_summarise(const struct ledger *ledger, struct reader_summary *summary);
void reader_add_values(struct site_values *totals, const struct site_values *values);
/* Returns the sum of the sites of the heap. */
struct site_values reader_totals(const struct ledger *ledger);

#endif

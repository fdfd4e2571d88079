/* A profile as the analyses see it: rows of printable frames, with inlined calls spelt out and the
 * filters applied. Views that are analysed together share one pool of strings, so their frames'
 * strings can be compared by their pointers. */
#ifndef HEAPPROF_ANALYSIS_VIEW_H
#define HEAPPROF_ANALYSIS_VIEW_H

#include "analysis/dropped_frames.h"
#include "model/profile.h"
#include "model/time_schema.h"
#include "support/pattern.h"

/* Between different builds, the name of code without a symbol begins with this. */
#define VIEW_UNNAMED_CODE "[unnamed code in "

/* This stands for the library of a Python frame, as GENERATED_CODE does for a name from a perf map.
 */
#define VIEW_PYTHON "[python]"

struct frame {
    const char *function;
    const char *file;    /* may be empty */
    const char *library; /* as a rule a path; may be empty */
    int64_t line;        /* 0 if it is not known */
    const char *symbol;  /* the function before it was demangled: cut, but not escaped */
};

/* The strings are in the views' pool, or NULL if the thread is not known. */
struct thread_name {
    const char *name;
    const char *pool; /* the name with a # for each number */
};

struct row {
    const uint32_t *frames; /* indexes into the view's, innermost first */
    uint32_t depth;         /* at least 1 */
    uint32_t hidden_depth; /* of further frames after those, in no order, for suppressions to see */
    const int64_t *values;
    int64_t size_class; /* 0 if it is not known */
    int64_t born;       /* milliseconds, or -1 */
    double block_size;  /* the mean; 0 if it is not known */
    const struct note *notes;
    uint32_t note_count;
    enum site_kind kind;
    bool has_named_threads; /* some thread of its process has another name than the program */
    double probability;     /* that such a block is sampled; 1 for anything but sampled heaps */
    struct thread_name thread;
    const char *state; /* of that thread: in the views' pool, or NULL */
};

/* Returns how many mappings or threads a row that is not of the heap has. */
static inline int64_t view_pieces(const struct row *row) {
    for (uint32_t i = row->note_count; i-- > 0;) {
        if (row->notes[i].kind == NOTE_PIECES) {
            return row->notes[i].value;
        }
    }
    return 0;
}

/* Returns log2 of the size class, rounded up. */
static inline int view_size_exponent(const struct row *row) {
    return row->size_class > 1 ? 64 - __builtin_clzll((uint64_t)row->size_class - 1) : 0;
}

struct view {
    const struct profile *profile;
    VECTOR(struct frame) frames;
    VECTOR(uint32_t) stacks;
    VECTOR(struct row) rows;
    struct string_pool *strings; /* analyses add the names that they make up */
    struct pattern_memo *memo;   /* for the pool's strings */
    uint32_t shown_depth;        /* as in the options */
    uint64_t visit;              /* 0, or a number of its own if it will make room for another */
    bool *suppressed_samples; /* those of the profile that suppressor_drop_rows took out, or NULL */
};

/* Returns the index of the profile's sample that one of the view's own rows is. */
static inline size_t view_sample_of(const struct view *view, const struct row *row) {
    return (size_t)(row->values - view->profile->values.items) / view->profile->types.count;
}

/* `own_key` is the profile's own copy of the key. Returns NULL if the row has no such label. */
const struct label *view_label(const struct view *view, const struct row *row, const char *own_key);
/* Returns 0 if the row has no such label. */
int64_t view_label_number(const struct view *view, const struct row *row, const char *key);

static inline bool view_is_waiting(const struct row *row) {
    return row->state && strcmp(row->state, STATE_NAME_RUNNING) != 0;
}

static inline bool view_stays(const struct view *view) {
    return view->visit == 0;
}

struct view_options {
    struct string_pool *strings; /* must outlive the view */
    struct pattern_memo *memo;   /* must last as long */
    const struct pattern *focus, *ignore;
    /* This is a profile that the view's own is to be compared with, perhaps of another build, or
     * NULL. Names then keep only what the two can have in common. */
    const struct profile *counterpart;
    const struct dropped_frames *dropped; /* or NULL */
    const struct pattern *hide;           /* frames to take out of their stacks, or NULL */
    bool shows_interpreter;               /* for dump.c: its frames stay beside Python's */
    uint32_t shown_depth; /* the frames to show of a finding's stack, or 0 for the usual ones */
};

void view_free(struct view *view);

#endif

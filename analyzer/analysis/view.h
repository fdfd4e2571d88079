/* A profile as the analyses see it: rows of printable frames, with inlined calls spelt out and the
 * filters applied. Views that are analysed together share one pool of strings, so their frames'
 * strings can be compared by their pointers. */
#ifndef HEAPPROF_ANALYSIS_VIEW_H
#define HEAPPROF_ANALYSIS_VIEW_H

#include "analysis/dropped_frames.h"
#include "model/profile.h"
#include "support/pattern.h"

/* Between different builds, the name of code without a symbol begins with this. */
#define VIEW_UNNAMED_CODE "[unnamed code in "

struct frame {
    const char *function;
    const char *file;    /* may be empty */
    const char *library; /* a path; may be empty */
    int64_t line;        /* 0 if it is not known */
    const char *symbol;  /* the function before it was demangled, not printable */
};

struct row {
    const uint32_t *frames; /* indexes into the view's, innermost first */
    uint32_t depth;         /* at least 1 */
    const int64_t *values;
    int64_t size_class; /* 0 if it is not known */
    int64_t born;       /* milliseconds, or -1 */
    double block_size;  /* the mean; 0 if it is not known */
    const struct note *notes;
    uint32_t note_count;
    double probability; /* that such a block is sampled; 1 for anything but sampled heaps */
};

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
    uint32_t shown_depth;        /* as in the options */
};

struct view_options {
    struct string_pool *strings; /* must outlive the view */
    const struct pattern *focus, *ignore;
    /* This is a profile that the view's own is to be compared with, perhaps of another build, or
     * NULL. Names then keep only what the two can have in common. */
    const struct profile *counterpart;
    const struct dropped_frames *dropped; /* or NULL */
    const struct pattern *hide;           /* frames to take out of their stacks, or NULL */
    uint32_t shown_depth; /* the frames to show of a finding's stack, or 0 for the usual ones */
};

/* The profile must outlive the view. */
void view_build(struct view *view, const struct profile *profile,
                const struct view_options *options);
void view_free(struct view *view);

/* The dumps of one process, oldest first. */
struct series {
    struct view *dumps;
    size_t count;
};

typedef VECTOR(struct series) series_vector;

static inline const struct view *series_latest(const struct series *series) {
    return &series->dumps[series->count - 1];
}

/* Returns the seconds since the process began or, if the profiles do not say, since its first
 * dump. */
double series_seconds(const struct series *series, size_t index);

/* Returns that time for the latest dump. */
static inline double series_length(const struct series *series) {
    return series_seconds(series, series->count - 1);
}

/* Calendar time, in seconds, that some processes cover. A zeroed struct covers none. */
struct time_span {
    double from, to;
    bool is_set;
};

/* Widens the span by a stretch of this process's life, in the seconds of series_seconds. */
void series_cover(struct time_span *span, const struct series *series, double from, double to);

#endif

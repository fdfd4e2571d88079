/* The profiles that one question is asked of, sorted into the dumps of each process. It owns the
 * profiles, their views and the views' strings. */
#ifndef HEAPPROF_ANALYSIS_DATASET_H
#define HEAPPROF_ANALYSIS_DATASET_H

#include "analysis/series.h"
#include "formats/suppressions.h"

enum dataset_use {
    DATASET_LATEST, /* the last dump of each process; files that name no process add up */
    DATASET_SERIES, /* every dump; files that name no process are dumps of one */
    DATASET_PAIR,   /* two files that stay apart, in the order given, with names made comparable */
};

/* A zeroed struct is an empty dataset. It must not move once it is prepared. */
struct dataset {
    /* The caller fills these in first. */
    VECTOR(struct profile *) profiles; /* besides those of dataset_add_files */
    const char *wanted_type;           /* a name or a number, or NULL for the default */
    struct pattern focus, ignore, hide, wrappers;
    bool shows_interpreter;
    enum dataset_cut cut;
    uint32_t shown_depth; /* see struct view_options */
    struct suppressions suppressions;
    bool drops_suppressed; /* from the views; otherwise that is left to the analysis */
    bool wants_runtime_lines;

    /* dataset_prepare fills these in. */
    series_vector processes;
    struct value_type type;
    VECTOR(struct dump) dumps;
    struct dump_loader loader;
};

/* Reads and checks the files. The paths must outlive the dataset. */
bool dataset_add_files(struct dataset *dataset, const char *const *paths, size_t count);
/* There must be at least one profile. If `search` is NULL, they are not symbolized. */
bool dataset_prepare(struct dataset *dataset, enum dataset_use use,
                     const struct debug_search *search);
/* Call this even if dataset_prepare has failed. */
void dataset_free(struct dataset *dataset);

/* Fills in the sample types that are worth a graph, and returns how many there are. */
uint32_t dataset_list_types(const struct dataset *dataset,
                            struct value_type types[PROFILE_MOST_TYPES]);

/* Returns whether the profiles are of time or other events, and not of memory. */
bool dataset_is_timed(const struct dataset *dataset);

/* Returns when the last dump was taken, in nanoseconds on the calendar, or 0. */
int64_t dataset_latest_time(const struct dataset *dataset);

/* Fails unless every profile has figures for this sample type. `purpose` goes into the message. */
bool dataset_require(const struct dataset *dataset, const char *type, const char *purpose);

#endif

/* One profile among the many that a question may be asked of. Only a few facts of each stay in
 * memory. Its rows are read again when they are needed, and dropped to make room for the next. */
#ifndef HEAPPROF_ANALYSIS_DUMP_H
#define HEAPPROF_ANALYSIS_DUMP_H

#include "analysis/suppressor.h"
#include "symbols/symbolizer.h"

struct dump {
    const char *path;        /* NULL if the profile stays in memory */
    struct profile *profile; /* these two are NULL while it is not there */
    struct view *view;
    const char *title, *command; /* printable; the command may be NULL */
    const struct value_type *types;
    uint32_t type_count, default_type;
    int64_t started, pid, uptime; /* the profile's facts, or -1 */
    struct resident_reading resident;
    int64_t time, rate;
    int64_t time_as_read;    /* which tells, with the uptime, whether the file is still the same */
    const char *text_format; /* which profiler wrote it as text, or NULL */
    uint64_t program_start;  /* the address of its first mapping, or 0 */
    size_t position;         /* among the dumps as they were given */
    bool knows_mappings, has_history, has_ended, is_attached;
    bool is_change;       /* its values are differences, as those of a scrape with ?seconds= are */
    bool is_timed;        /* it is of time, or of other events that were sampled for a while */
    bool is_measured;     /* and heapprof has made its total that of the kernel */
    int64_t duration, hz; /* of such a profile; either may be 0 or less */
    bool has_warned;
};

/* What is taken off the inner end of every stack. */
enum dataset_cut { DATASET_CUT_NOTHING, DATASET_CUT_WRAPPERS, DATASET_CUT_TO_SITES };

/* What turns dumps into views. It owns the dumps' facts and the views' strings. */
struct dump_loader {
    struct view_options options; /* the loader sets `strings`, `memo` and `dropped` */
    enum dataset_cut cut;
    const struct pattern *wrappers;
    struct suppressor suppressor; /* takes rows out of every view, if it has suppressions */
    struct debug_search search;
    struct symbolizer symbolizer; /* not used if its `search` is NULL */
    struct string_pool strings;
    struct pattern_memo memo;
    struct keyed type_lists;
    struct dump *latest, *earlier; /* the two that were read again most recently */
    uint64_t loads;
    bool is_quiet; /* the profiles' warnings are not printed */
};

/* Notes the facts of a profile, and takes it over. If there is a path to read it from again, the
 * profile is freed. The path must outlive the dump. */
struct dump dump_describe(struct dump_loader *loader, struct profile *profile, const char *path);
void dump_free(struct dump *dump);

/* Returns the dump's view. One that had to be read again lasts until the loader reads another with
 * the same `is_latest`. If its file is no longer what it was, the command ends with a message. */
const struct view *dump_view(struct dump_loader *loader, struct dump *dump, bool is_latest);
void dump_close_loader(struct dump_loader *loader);

/* Returns the index of the sample type with this name, or -1. */
int dump_find_type(const struct dump *dump, const char *type);
/* Returns the type if the dump has figures for it, or else NULL. Without mappings and threads, a
 * dump does not list mapped_space, and its figures for that are zeros. */
const struct value_type *dump_type_named(const struct dump *dump, const char *type);
/* Returns whether heapprof wrote both, and both are of the same process. */
bool dump_same_process(const struct dump *one, const struct dump *other);

#endif

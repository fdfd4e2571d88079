/* The parts of a profile, and something that takes them one at a time.
 *
 * There are two sources of parts: a ledger (builder.h), and the command's profile in memory. There
 * are two sinks: a pprof file (pprof_stream.h), and that same profile in memory. So any source can
 * feed any sink. Safe anywhere, if the sink is. */
#ifndef HEAPPROF_PROFILE_SINK_H
#define HEAPPROF_PROFILE_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands for an index where there is nothing to refer to. */
#define PROFILE_NONE UINT32_MAX

/* A text that is missing is empty, never NULL. */

struct value_type {
    const char *type, *unit;
};

struct profile_header {
    struct value_type period_type;
    int64_t period;
    int64_t time, duration; /* in nanoseconds */
    const char *default_type, *drop_frames, *keep_frames, *documentation;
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

struct label {
    const char *key, *text, *unit;
    int64_t number;
};

/* A figure about a row that pprof has no field for. schema.h lists the kinds. */
struct note {
    uint32_t kind, index;
    int64_t value;
};

struct sink_location {
    uint64_t address;
    uint32_t mapping; /* an index, or PROFILE_NONE */
    uint32_t line_count;
    const struct line *lines; /* innermost first; all but the last were inlined */
    bool folded;
};

struct sink_sample {
    const uint32_t *locations; /* indexes, innermost first */
    const int64_t *values;     /* one for each sample type */
    const struct label *labels;
    const struct note *notes;
    uint32_t depth, label_count, note_count;
    uint32_t shared; /* so many outer locations are known to be those of the sample before */
};

/* `begin` comes first, and once. Mappings and locations are indexed from 0 in the order in which
 * they come, and each comes before anything refers to it. A sink copies whatever it keeps. */
struct profile_sink {
    void (*begin)(struct profile_sink *sink, const struct profile_header *header,
                  const struct value_type *types, size_t type_count);
    void (*add_mapping)(struct profile_sink *sink, const struct mapping *mapping);
    void (*add_location)(struct profile_sink *sink, const struct sink_location *location);
    void (*add_sample)(struct profile_sink *sink, const struct sink_sample *sample);
    void (*add_comment)(struct profile_sink *sink, const char *comment);
    /* Gives the times that the notes of the history refer to, if there is a history. */
    void (*set_moments)(struct profile_sink *sink, const int64_t *milliseconds, size_t count);
};

#endif

/* From a tally to a profile with function names. */
#ifndef HEAPPROF_CPU_TIME_PROFILE_H
#define HEAPPROF_CPU_TIME_PROFILE_H

#include "cpu/tasks.h"
#include "cpu/time_tally.h"
#include "symbols/symbolizer.h"

#define TIME_PROFILE_ALL_STATES UINT32_MAX

struct time_profile_form {
    struct value_type type;
    int64_t period; /* 0 if the rows are no samples, and have only their amounts */
    uint64_t time, duration;
    uint32_t states; /* one bit for each that is kept and labelled, or 0 for no labels */
    pid_t pid;
    const char *command;
};

/* The caller frees the profile. */
struct profile *time_profile_make(const struct time_tally *tally, const struct tasks *tasks,
                                  const struct time_profile_form *form);

void time_profile_add_fact(struct profile *profile, const char *key, uint64_t value);
void time_profile_warn(struct profile *profile, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds source lines. The files are looked for as the profile's process sees them. */
void time_profile_add_lines(struct profile *profile, struct symbolizer *symbolizer);

#endif

#include "cpu/time_profile.h"

#include "base/version.h"
#include "model/parts.h"
#include "model/time_schema.h"
#include "stacks/frame_names.h"
#include "target/capture.h"

#include <math.h>

void time_profile_add_fact(struct profile *profile, const char *key, uint64_t value) {
    profile_add_comment(profile, temp_format("#%s=%lu", key, value));
}

void time_profile_warn(struct profile *profile, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = temp_format_list(format, arguments);
    va_end(arguments);
    profile_add_comment(profile, temp_format(WARNING_PREFIX "%s", temp_printable(text)));
}

static void add_row(struct profile_filler *filler, const struct frame_names *names,
                    const struct tally_row *row, const struct time_profile_form *form) {
    uint32_t stack[FRAME_MAX_DEPTH + 2];
    for (uint32_t i = 0; i < row->depth; i++) {
        stack[i] = frame_names_location(names, row->frames[i]);
    }
    enum thread_state state = row->labels.state == STATE_FUTEX
                                  ? thread_state_of_futex(filler->profile, stack, row->depth)
                                  : row->labels.state;
    const int64_t values[] = {row->samples, llround(row->amount)};
    struct label labels[3];
    struct sink_sample sample = {stack, values + (form->period == 0), labels, .depth = row->depth};
    if (*row->labels.thread) {
        labels[sample.label_count++] =
            (struct label){LABEL_THREAD, temp_printable(row->labels.thread), ""};
    }
    if (form->states != 0) {
        labels[sample.label_count++] = (struct label){LABEL_STATE, thread_state_name(state), ""};
    }
    if (row->labels.id != 0) {
        labels[sample.label_count++] = (struct label){LABEL_THREAD_ID, "", "", row->labels.id};
    }
    if (values[1] > 0 && (form->states == 0 || form->states >> state & 1)) {
        filler->sink.add_sample(&filler->sink, &sample);
    }
}

static void describe(struct profile *profile, const struct time_tally *tally,
                     const struct tasks *tasks, const struct time_profile_form *form) {
    profile_add_comment(profile, "#" FACT_VERSION "=" HEAPPROF_VERSION);
    profile_add_comment(profile,
                        temp_format("#" FACT_COMMAND "=%s", temp_printable(form->command)));
    time_profile_add_fact(profile, FACT_PID, (uint64_t)form->pid);
    time_profile_add_fact(profile, FACT_PROCESSES, tasks->processes_seen);
    time_profile_add_fact(profile, FACT_THREADS, tasks->threads_seen);
    time_profile_add_fact(profile, FACT_STACKS, (uint64_t)time_tally_samples(tally, 0));
    time_profile_add_fact(profile, FACT_TRUNCATED,
                          (uint64_t)time_tally_samples(tally, FRAME_TRUNCATED));
    time_profile_add_fact(profile, FACT_INCOMPLETE,
                          (uint64_t)time_tally_samples(tally, FRAME_INCOMPLETE));
    if (tasks->refused.count > 0) {
        time_profile_warn(profile,
                          "%u of the processes may not be read, and their stacks are left out. "
                          "Run heapprof as their user, or as root.",
                          tasks->refused.count);
    }
}

struct profile *time_profile_make(const struct time_tally *tally, const struct tasks *tasks,
                                  const struct time_profile_form *form) {
    struct profile *profile = profile_create(temp_format("process %d", form->pid));
    struct profile_filler filler = parts_filler(profile);
    const struct value_type types[] = {{TIME_SAMPLES, "count"}, form->type};
    const struct profile_header header = {form->type,
                                          form->period ? form->period : 1,
                                          (int64_t)form->time,
                                          (int64_t)form->duration,
                                          form->type.type,
                                          "",
                                          "",
                                          ""};
    size_t skipped = form->period == 0;
    filler.sink.begin(&filler.sink, &header, types + skipped, COUNT_OF(types) - skipped);
    struct frame_names *names = frame_names_begin(&tasks->files);
    FOR_EACH (row, tally->rows) {
        frame_names_expect(names, row->frames, row->depth, row->amount);
    }
    frame_names_resolve(names, &filler.sink);
    FOR_EACH (row, tally->rows) {
        add_row(&filler, names, row, form);
    }
    frame_names_free(names);
    describe(profile, tally, tasks, form);
    return profile;
}

void time_profile_add_lines(struct profile *profile, struct symbolizer *symbolizer) {
    const char *directory = temp_format("/proc/%s", profile_fact(profile, FACT_PID));
    symbolizer_run_under(symbolizer, profile, capture_root_of_files(directory));
}

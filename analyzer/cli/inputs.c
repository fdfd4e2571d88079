#include "cli/inputs.h"

#include "base/quantity.h"
#include "formats/read.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool is_directory(const char *path, enum option option) {
    struct stat status;
    int error = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return error == 0 || FAIL("--%s %s: %s", options_name(option), path, strerror(error));
}

bool inputs_debug_search(const struct request *request, struct debug_search *search) {
    const word_vector *directories = &request->values[OPTION_DEBUG_DIR];
    *search = (struct debug_search){.directories = {directories->items, directories->count, 0},
                                    .sysroot = options_value(request, OPTION_SYSROOT)};
    FOR_EACH (directory, *directories) {
        if (!is_directory(*directory, OPTION_DEBUG_DIR)) {
            return false;
        }
    }
    return !search->sysroot || is_directory(search->sysroot, OPTION_SYSROOT);
}

static bool read_pattern(const struct request *request, enum option option,
                         struct pattern *pattern) {
    FOR_EACH (expression, request->values[option]) {
        if (!pattern_add(pattern, *expression)) {
            return FAIL("--%s: %s", options_name(option), error_text());
        }
    }
    return true;
}

static const char *list_types(const struct profile *profile) {
    const char *list = NO_NAME;
    FOR_EACH (type, profile->types) {
        list = names_format("%s%s%s", list, *list ? ", " : "", type->type);
    }
    return list;
}

bool inputs_require(const struct inputs *inputs, const char *type, const char *purpose) {
    FOR_EACH (profile, inputs->profiles) {
        if (profile_find_type(*profile, type) < 0) {
            return FAIL("%s: has no sample type %s%s. It has: %s", (*profile)->title, type, purpose,
                        list_types(*profile));
        }
    }
    return true;
}

static bool choose_type(struct inputs *inputs, const struct request *request) {
    const struct profile *first = inputs->profiles.items[0];
    const char *wanted = options_value(request, OPTION_SAMPLE_INDEX);
    uint64_t index;
    if (!wanted) {
        /* As in pprof, the last unless the file says otherwise. */
        bool stated = profile_find_type(first, first->default_type) >= 0;
        wanted = stated ? first->default_type : first->types.items[first->types.count - 1].type;
    } else if (quantity_parse_count(wanted, &index) && index < first->types.count) {
        wanted = first->types.items[index].type;
    }
    if (!inputs_require(inputs, wanted, "")) {
        return false;
    }
    inputs->type = first->types.items[profile_find_type(first, wanted)];
    FOR_EACH (profile, inputs->profiles) {
        const char *unit = (*profile)->types.items[profile_find_type(*profile, wanted)].unit;
        if (unit != inputs->type.unit) {
            return FAIL("%s: has %s in %s, but %s has it in %s", (*profile)->title, wanted, unit,
                        first->title, inputs->type.unit);
        }
    }
    return true;
}

static int by_process_and_time(const void *one, const void *other) {
    const struct profile *first = *(struct profile *const *)one;
    const struct profile *second = *(struct profile *const *)other;
    static const char *const keys[] = {"started_ns", "pid", "uptime_ms"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int order =
            COMPARE(profile_number_fact(first, keys[i]), profile_number_fact(second, keys[i]));
        if (order != 0) {
            return order;
        }
    }
    return COMPARE(first->time, second->time);
}

static bool belong_together(const struct profile *one, const struct profile *other,
                            enum inputs_use use) {
    bool anonymous = !profile_fact(one, "started_ns") && !profile_fact(other, "started_ns");
    return use != INPUTS_PAIR &&
           (profile_same_process(one, other) || (anonymous && use == INPUTS_SERIES));
}

struct preparation {
    struct symbolizer symbolizer;
    struct pattern focus, ignore;
    bool symbolizes;
};

static void add_series(struct inputs *inputs, struct preparation *preparation,
                       struct profile **first, struct profile **end,
                       const struct profile *counterpart) {
    struct series series = {NEW(struct view, (size_t)(end - first)), 0};
    for (; first < end; first++) {
        /* A pattern such as heap*.pb.gz names the latest dump twice. */
        if (first + 1 < end && (*first)->time != 0 && by_process_and_time(first, first + 1) == 0) {
            continue;
        }
        if (preparation->symbolizes && !counterpart) {
            symbolizer_run(&preparation->symbolizer, *first);
        }
        struct dropped_frames dropped;
        if (!dropped_frames_read(&dropped, *first)) {
            error_warn("%s: %s", (*first)->title, error_text());
        }
        view_build(&series.dumps[series.count++], *first,
                   &(struct view_options){&preparation->focus, &preparation->ignore, counterpart,
                                          &dropped});
        dropped_frames_free(&dropped);
    }
    FOR_EACH (comment, series_latest(&series)->profile->comments) {
        if (strncmp(*comment, "heapprof: ", strlen("heapprof: ")) == 0) {
            error_warn("%s: %s", series_latest(&series)->profile->title,
                       *comment + strlen("heapprof: "));
        }
    }
    VECTOR_PUSH(inputs->processes, series);
}

static void add_all_series(struct inputs *inputs, struct preparation *preparation,
                           enum inputs_use use) {
    if (use != INPUTS_PAIR) {
        VECTOR_SORT(inputs->profiles, by_process_and_time);
    }
    struct profile **profiles = inputs->profiles.items;
    /* Each view of a pair depends on how far both could be symbolized. */
    for (size_t i = 0; use == INPUTS_PAIR && preparation->symbolizes && i < inputs->profiles.count;
         i++) {
        symbolizer_run(&preparation->symbolizer, profiles[i]);
    }
    for (size_t first = 0, end = 1; first < inputs->profiles.count; first = end++) {
        while (end < inputs->profiles.count &&
               belong_together(profiles[first], profiles[end], use)) {
            end++;
        }
        add_series(inputs, preparation, profiles + (use == INPUTS_LATEST ? end - 1 : first),
                   profiles + end, use == INPUTS_PAIR ? profiles[1 - first] : NULL);
    }
}

bool inputs_prepare(struct inputs *inputs, const struct request *request, enum inputs_use use) {
    struct debug_search search;
    struct preparation preparation = {
        .symbolizer = {.search = &search, .skips_runtimes = !inputs->wants_runtime_lines},
        .symbolizes = !inputs->is_symbolized && !options_value(request, OPTION_NO_SYMBOLIZE)};
    bool valid = inputs_debug_search(request, &search) && choose_type(inputs, request) &&
                 read_pattern(request, OPTION_FOCUS, &preparation.focus) &&
                 read_pattern(request, OPTION_IGNORE, &preparation.ignore) &&
                 read_pattern(request, OPTION_WRAPPER, &inputs->wrappers);
    FOR_EACH (path, request->values[OPTION_SUPPRESSIONS]) {
        valid = valid && suppressions_read(&inputs->suppressions, *path);
    }
    if (valid) {
        add_all_series(inputs, &preparation, use);
    }
    symbolizer_close(&preparation.symbolizer);
    pattern_free(&preparation.focus);
    pattern_free(&preparation.ignore);
    return valid;
}

bool inputs_load(struct inputs *inputs, const struct request *request, const char *const *paths,
                 size_t count, enum inputs_use use) {
    for (size_t i = 0; i < count || i == 0; i++) {
        struct profile *profile = read_profile(count > 0 ? paths[i] : DUMP_PATH_DEFAULT);
        if (!profile) {
            return false;
        }
        VECTOR_PUSH(inputs->profiles, profile);
    }
    return inputs_prepare(inputs, request, use);
}

bool inputs_load_with_base(struct inputs *inputs, const struct request *request) {
    const word_vector *files = &request->operands;
    const char *pair[] = {files->count > 0 ? files->items[0] : DUMP_PATH_DEFAULT,
                          options_value(request, OPTION_BASE)};
    if (!pair[1]) {
        return inputs_load(inputs, request, files->items, files->count, INPUTS_LATEST);
    }
    return files->count <= 1 ? inputs_load(inputs, request, pair, COUNT_OF(pair), INPUTS_PAIR)
                             : FAIL("with --base, give one FILE");
}

void inputs_free(struct inputs *inputs) {
    FOR_EACH (process, inputs->processes) {
        for (size_t i = 0; i < process->count; i++) {
            view_free(&process->dumps[i]);
        }
        free(process->dumps);
    }
    FOR_EACH (profile, inputs->profiles) {
        profile_free(*profile);
    }
    free(inputs->processes.items);
    free(inputs->profiles.items);
    free(inputs->suppressions.patterns.items);
    pattern_free(&inputs->wrappers);
}

enum status inputs_run(const struct request *request, enum inputs_use use,
                       enum status (*work)(const struct request *, const struct inputs *)) {
    struct inputs inputs = {0};
    bool loaded =
        inputs_load(&inputs, request, request->operands.items, request->operands.count, use);
    enum status status = loaded ? work(request, &inputs) : STATUS_ERROR;
    inputs_free(&inputs);
    return status;
}

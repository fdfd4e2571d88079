#include "analysis/dataset.h"

#include "analysis/text_series.h"
#include "base/quantity.h"
#include "formats/read.h"
#include "support/error.h"

#include <string.h>
#include <sys/stat.h>

/* The loader has this many profiles in memory in any case, and a comparison needs both at once. */
#define MOST_FILES_THAT_STAY 2

static void add_dump(struct dataset *dataset, struct profile *profile, const char *path) {
    struct dump dump = dump_describe(&dataset->loader, profile, path);
    dump.position = dataset->dumps.count;
    VECTOR_PUSH(dataset->dumps, dump);
}

static bool can_be_read_again(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool dataset_add_files(struct dataset *dataset, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct profile *profile = read_profile(paths[i]);
        if (!profile) {
            return false;
        }
        add_dump(dataset, profile,
                 count > MOST_FILES_THAT_STAY && can_be_read_again(paths[i]) ? paths[i] : NULL);
    }
    return true;
}

static const char *list_types(const struct dump *dump) {
    const char *list = EMPTY_STRING;
    for (uint32_t i = 0; i < dump->type_count; i++) {
        list = temp_format("%s%s%s", list, *list ? ", " : "", temp_printable(dump->types[i].type));
    }
    return list;
}

bool dataset_require(const struct dataset *dataset, const char *type, const char *purpose) {
    FOR_EACH (dump, dataset->dumps) {
        if (!dump_type_named(dump, type)) {
            return FAIL("%s: has no sample type %s%s. It has: %s", dump->title, type, purpose,
                        list_types(dump));
        }
    }
    return true;
}

static void list_type(const struct dataset *dataset, struct value_type type,
                      struct value_type *types, uint32_t *count) {
    bool is_worthwhile = *count < PROFILE_MOST_TYPES;
    for (uint32_t i = 0; i < *count; i++) {
        is_worthwhile &= strcmp(types[i].type, type.type) != 0;
    }
    /* born_space would repeat inuse_space. */
    if (is_worthwhile && (strcmp(type.type, dataset->type.type) == 0 ||
                          !sample_type_is(type.type, SAMPLE_BORN_SPACE))) {
        types[(*count)++] = type;
    }
}

uint32_t dataset_list_types(const struct dataset *dataset,
                            struct value_type types[PROFILE_MOST_TYPES]) {
    uint32_t count = 0;
    FOR_EACH (process, dataset->processes) {
        const struct dump *dump = series_facts(process);
        for (uint32_t i = 0; i < dump->type_count; i++) {
            list_type(dataset, dump->types[i], types, &count);
        }
    }
    list_type(dataset, dataset->type, types, &count);
    return count;
}

bool dataset_is_timed(const struct dataset *dataset) {
    return dataset->dumps.items[0].is_timed;
}

int64_t dataset_latest_time(const struct dataset *dataset) {
    int64_t latest = 0;
    FOR_EACH (dump, dataset->dumps) {
        latest = dump->time > latest ? dump->time : latest;
    }
    return latest;
}

static bool choose_type(struct dataset *dataset) {
    const struct dump *first = &dataset->dumps.items[0];
    const char *wanted = dataset->wanted_type;
    uint64_t index;
    if (!wanted) {
        wanted = first->types[first->default_type].type;
    } else if (quantity_parse_count(wanted, &index)) {
        const struct dump *dump = first;
        while (index >= dump->type_count && dump + 1 < first + dataset->dumps.count) {
            dump++;
        }
        wanted = index < dump->type_count ? dump->types[index].type : wanted;
    }
    if (!dataset_require(dataset, wanted, "")) {
        return false;
    }
    dataset->type = *dump_type_named(first, wanted);
    FOR_EACH (dump, dataset->dumps) {
        const char *unit = dump_type_named(dump, wanted)->unit;
        if (strcmp(unit, dataset->type.unit) != 0) {
            return FAIL("%s: has %s in %s, but %s has it in %s", dump->title, wanted, unit,
                        first->title, dataset->type.unit);
        }
    }
    return true;
}

static int compare_moments(const struct dump *one, const struct dump *other) {
    int order = COMPARE(one->started, other->started);
    order = order ? order : COMPARE(one->pid, other->pid);
    order = order ? order : COMPARE(one->uptime, other->uptime);
    return order ? order : COMPARE(one->time, other->time);
}

static int by_process_and_time(const void *one, const void *other) {
    const struct dump *first = one;
    const struct dump *second = other;
    int order = compare_moments(first, second);
    return order ? order : COMPARE(first->position, second->position);
}

static bool belong_together(const struct dump *one, const struct dump *other,
                            enum dataset_use use) {
    bool anonymous = one->started < 0 && other->started < 0 && !one->is_timed && !other->is_timed;
    return use != DATASET_PAIR &&
           (dump_same_process(one, other) || (anonymous && use == DATASET_SERIES));
}

/* The dumps that do not count are moved to the front, and are no part of the series. */
static void add_series(struct dataset *dataset, struct dump *first, struct dump *end) {
    struct dump *kept = end - 1;
    for (struct dump *dump = kept; dump-- > first;) {
        /* A pattern such as heap*.pb.gz names the latest dump twice. */
        if (dump->time == 0 || compare_moments(dump, kept) != 0) {
            struct dump displaced = *--kept;
            *kept = *dump;
            *dump = displaced;
        }
    }
    VECTOR_PUSH(dataset->processes, {kept, (size_t)(end - kept), &dataset->loader});
}

static void add_all_series(struct dataset *dataset, enum dataset_use use) {
    if (use != DATASET_PAIR) {
        VECTOR_SORT(dataset->dumps, by_process_and_time);
    }
    struct dump *dumps = dataset->dumps.items;
    for (size_t first = 0, end = 1; first < dataset->dumps.count; first = end++) {
        while (end < dataset->dumps.count && belong_together(&dumps[first], &dumps[end], use)) {
            end++;
        }
        add_series(dataset, dumps + (use == DATASET_LATEST ? end - 1 : first), dumps + end);
    }
}

static void stop_symbolizing(struct dump_loader *loader) {
    symbolizer_close(&loader->symbolizer);
    loader->symbolizer = (struct symbolizer){0};
}

/* Each view of a pair depends on how far both could be symbolized. */
static void view_pair(struct dataset *dataset) {
    struct dump_loader *loader = &dataset->loader;
    FOR_EACH (dump, dataset->dumps) {
        if (loader->symbolizer.search) {
            symbolizer_run(&loader->symbolizer, dump->profile);
        }
    }
    stop_symbolizing(loader);
    for (size_t i = 0; i < dataset->processes.count; i++) {
        loader->options.counterpart = dataset->dumps.items[1 - i].profile;
        series_latest(&dataset->processes.items[i]);
    }
}

/* If all profiles are in memory, the debug files can be closed before the analysis begins. */
static void view_those_in_memory(struct dataset *dataset) {
    bool has_all = true;
    FOR_EACH (process, dataset->processes) {
        for (size_t i = 0; i < process->count; i++) {
            if (process->dumps[i].profile) {
                series_view(process, i);
            } else {
                has_all = false;
            }
        }
    }
    if (has_all) {
        stop_symbolizing(&dataset->loader);
    }
}

bool dataset_prepare(struct dataset *dataset, enum dataset_use use,
                     const struct debug_search *search) {
    FOR_EACH (profile, dataset->profiles) {
        add_dump(dataset, *profile, NULL);
    }
    dataset->profiles.count = 0;
    if (use == DATASET_LATEST) {
        dataset->dumps.count = text_series_keep_latest(dataset->dumps.items, dataset->dumps.count);
    }
    if ((use == DATASET_SERIES && !text_series_check(dataset->dumps.items, dataset->dumps.count)) ||
        !choose_type(dataset)) {
        return false;
    }
    struct dump_loader *loader = &dataset->loader;
    loader->options = (struct view_options){.focus = &dataset->focus,
                                            .ignore = &dataset->ignore,
                                            .hide = &dataset->hide,
                                            .shows_interpreter = dataset->shows_interpreter,
                                            .shown_depth = dataset->shown_depth};
    loader->suppressor.suppressions = dataset->drops_suppressed ? &dataset->suppressions : NULL;
    loader->cut = dataset->cut;
    loader->wrappers = &dataset->wrappers;
    if (search) {
        loader->search = *search;
        loader->symbolizer = (struct symbolizer){.search = &loader->search,
                                                 .skips_runtimes = !dataset->wants_runtime_lines};
    }
    add_all_series(dataset, use);
    (use == DATASET_PAIR ? view_pair : view_those_in_memory)(dataset);
    return true;
}

void dataset_free(struct dataset *dataset) {
    FOR_EACH (dump, dataset->dumps) {
        dump_free(dump);
    }
    FOR_EACH (profile, dataset->profiles) {
        profile_free(*profile);
    }
    free(dataset->processes.items);
    free(dataset->dumps.items);
    free(dataset->profiles.items);
    dump_close_loader(&dataset->loader);
    suppressions_free(&dataset->suppressions);
    pattern_free(&dataset->focus);
    pattern_free(&dataset->ignore);
    pattern_free(&dataset->hide);
    pattern_free(&dataset->wrappers);
}

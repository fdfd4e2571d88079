#include "analysis/dump.h"

#include "analysis/blame.h"
#include "analysis/script.h"
#include "analysis/view_builder.h"
#include "formats/read.h"
#include "model/time_schema.h"
#include "support/error.h"

#include <string.h>

/* The library has fewer kinds of warning than this. */
#define MOST_WARNINGS 20

/* Dumps with the same types share one list. */
static const struct value_type *list_types(struct dump_loader *loader,
                                           const struct profile *profile) {
    struct value_type types[PROFILE_MOST_TYPES];
    for (size_t i = 0; i < profile->types.count; i++) {
        const struct value_type *type = &profile->types.items[i];
        types[i] = (struct value_type){string_pool_add(&loader->strings, type->type),
                                       string_pool_add(&loader->strings, type->unit)};
    }
    return keyed_add_copy(&loader->type_lists, types, profile->types.count * sizeof *types);
}

static bool is_change(const struct profile *profile) {
    bool has_negative = false;
    FOR_EACH (value, profile->values) {
        has_negative |= *value < 0;
    }
    return has_negative || (profile->header.duration != 0 &&
                            profile_find_type(profile, sample_type_name(SAMPLE_INUSE_SPACE)) >= 0);
}

static struct dump facts_of(struct dump_loader *loader, const struct profile *profile) {
    const char *command = profile_fact(profile, FACT_COMMAND);
    /* As in pprof, the default is the last sample type unless the file names another. */
    int stated = profile_find_type(profile, profile->header.default_type);
    return (struct dump){
        .title = string_pool_add(&loader->strings, profile->title),
        .command = command ? string_pool_add(&loader->strings, temp_printable(command)) : NULL,
        .types = list_types(loader, profile),
        .type_count = (uint32_t)profile->types.count,
        .default_type = stated >= 0 ? (uint32_t)stated : (uint32_t)profile->types.count - 1,
        .started = profile_number_fact(profile, FACT_STARTED),
        .pid = profile_number_fact(profile, FACT_PID),
        .uptime = profile_number_fact(profile, FACT_UPTIME),
        .resident = profile_resident(profile),
        .knows_mappings = profile_knows_mappings(profile),
        .has_history = profile->moments.count > 0 && profile_number_fact(profile, FACT_UPTIME) >= 0,
        .has_ended = profile_was_dumped_for(profile, DUMP_EXIT) ||
                     profile_was_dumped_for(profile, DUMP_KILLED),
        .is_attached = profile_fact(profile, FACT_EARLIER_HEAP) != NULL,
        .is_change = is_change(profile),
        .is_timed = profile_find_sample_count(profile) >= 0,
        .is_measured = profile_fact(profile, FACT_SAMPLED_BY) != NULL,
        .duration = profile->header.duration,
        .hz = profile_number_fact(profile, FACT_HZ),
        .text_format =
            profile->is_from_text
                ? string_pool_add(&loader->strings, profile_fact(profile, FACT_CONVERTED_FROM))
                : NULL,
        .program_start = profile->mappings.count > 0 ? profile->mappings.items[0].start : 0,
        .time = profile->header.time,
        .time_as_read = profile->header.time,
        .rate = profile_rate(profile)};
}

struct dump dump_describe(struct dump_loader *loader, struct profile *profile, const char *path) {
    struct dump dump = facts_of(loader, profile);
    dump.path = path;
    dump.has_warned = loader->is_quiet;
    if (path) {
        profile_free(profile);
    } else {
        dump.profile = profile;
    }
    return dump;
}

void dump_free(struct dump *dump) {
    if (dump->view) {
        view_free(dump->view);
    }
    free(dump->view);
    profile_free(dump->profile);
    dump->view = NULL;
    dump->profile = NULL;
}

/* A running process replaces heap.pb.gz with each dump, and a newer one serves as its latest. */
static bool read_again(struct dump_loader *loader, struct dump *dump, bool is_latest) {
    if (!(dump->profile = read_profile(dump->path))) {
        return false;
    }
    struct dump now = facts_of(loader, dump->profile);
    bool is_same = now.time == dump->time_as_read && now.uptime == dump->uptime;
    bool is_newer = is_latest && dump_same_process(dump, &now) && now.uptime >= dump->uptime;
    /* The process may have mapped memory or started a thread for the first time. */
    bool has_gained_type = is_newer && now.type_count == dump->type_count + 1 &&
                           dump_find_type(&now, SAMPLE_MAPPED_SPACE) == (int)dump->type_count;
    if ((now.types != dump->types && !has_gained_type) || now.started != dump->started ||
        !(is_same || is_newer)) {
        return FAIL("%s: was replaced while it was being read. Run the command again.",
                    dump->title);
    }
    dump->time = is_same ? dump->time : now.time;
    dump->time_as_read = now.time;
    dump->uptime = now.uptime;
    dump->resident = now.resident;
    return true;
}

static void pass_on_warnings(const struct profile *profile) {
    size_t count = 0;
    FOR_EACH (comment, profile->comments) {
        if (strncmp(*comment, WARNING_PREFIX, strlen(WARNING_PREFIX)) == 0 &&
            count++ < MOST_WARNINGS) {
            error_warn("%s: %s", profile->title, *comment + strlen(WARNING_PREFIX));
        }
    }
    if (count > MOST_WARNINGS) {
        error_warn("%s: %zu more warnings are left out", profile->title, count - MOST_WARNINGS);
    }
}

static void build_view(struct dump_loader *loader, struct dump *dump) {
    struct dropped_frames dropped;
    if (!dropped_frames_read(&dropped, dump->profile) && !dump->has_warned) {
        error_warn("%s: %s", dump->title, error_text());
    }
    struct view_options options = loader->options;
    options.strings = &loader->strings;
    options.memo = &loader->memo;
    options.dropped = &dropped;
    dump->view = NEW(struct view, 1);
    view_builder_build(dump->view, dump->profile, &options);
    dump->view->visit = dump->path ? ++loader->loads : 0;
    dropped_frames_free(&dropped);
    if (loader->suppressor.suppressions) {
        suppressor_drop_rows(&loader->suppressor, dump->view);
    }
    if (!options.shows_interpreter) {
        script_hide_interpreter(dump->view);
    }
    if (loader->cut == DATASET_CUT_TO_SITES) {
        blame_cut_to_sites(dump->view, loader->wrappers);
    } else if (loader->cut == DATASET_CUT_WRAPPERS && loader->wrappers->alternatives.count > 0) {
        blame_cut_wrappers(dump->view, loader->wrappers);
    }
}

const struct view *dump_view(struct dump_loader *loader, struct dump *dump, bool is_latest) {
    if (dump->view) {
        return dump->view;
    }
    if (dump->path) {
        struct dump **slot = is_latest ? &loader->latest : &loader->earlier;
        if (*slot) {
            dump_free(*slot);
        }
        *slot = dump;
        if (!read_again(loader, dump, is_latest)) {
            error_warn("%s", error_text());
            exit(STATUS_ERROR);
        }
    }
    if (loader->symbolizer.search) {
        symbolizer_run(&loader->symbolizer, dump->profile);
    }
    build_view(loader, dump);
    if (is_latest && !dump->has_warned) {
        pass_on_warnings(dump->profile);
    }
    dump->has_warned = true;
    return dump->view;
}

void dump_close_loader(struct dump_loader *loader) {
    symbolizer_close(&loader->symbolizer);
    suppressor_free(&loader->suppressor);
    keyed_free(&loader->type_lists);
    pattern_free_memo(&loader->memo);
    string_pool_free(&loader->strings);
}

int dump_find_type(const struct dump *dump, const char *type) {
    for (uint32_t i = 0; i < dump->type_count; i++) {
        if (strcmp(dump->types[i].type, type) == 0) {
            return (int)i;
        }
    }
    return -1;
}

const struct value_type *dump_type_named(const struct dump *dump, const char *type) {
    int index = dump_find_type(dump, type);
    return index >= 0                                                       ? &dump->types[index]
           : dump->knows_mappings && strcmp(type, SAMPLE_MAPPED_SPACE) == 0 ? &MAPPED_TYPE
                                                                            : NULL;
}

bool dump_same_process(const struct dump *one, const struct dump *other) {
    return one->started >= 0 && one->started == other->started && one->pid == other->pid;
}

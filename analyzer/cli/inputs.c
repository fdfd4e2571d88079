#include "cli/inputs.h"

#include "analysis/text_series.h"
#include "base/quantity.h"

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

struct sources inputs_sources(const struct request *request) {
    const word_vector *directories = &request->values[OPTION_SOURCE_DIR];
    return (struct sources){{directories->items, directories->count, 0},
                            options_value(request, OPTION_SYSROOT)};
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

static bool read_depth(const struct request *request, uint32_t *depth) {
    const char *text = options_value(request, OPTION_DEPTH);
    uint64_t count = 0;
    if (text && !quantity_parse_count(text, &count)) {
        return FAIL("--depth takes a whole number, not '%s'", text);
    }
    *depth = !text ? 0 : count == 0 || count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
    return true;
}

/* The verbs without --blame find the sites themselves, and need the whole stacks to show. */
static enum dataset_cut choose_cut(const struct request *request) {
    if (!(request->verb->options & WITH(BLAME))) {
        return DATASET_CUT_NOTHING;
    }
    return options_value(request, OPTION_BLAME) ? DATASET_CUT_TO_SITES : DATASET_CUT_WRAPPERS;
}

bool inputs_read_options(struct dataset *dataset, const struct request *request) {
    dataset->wanted_type = options_value(request, OPTION_SAMPLE_INDEX);
    dataset->shows_interpreter = options_value(request, OPTION_SHOW_INTERPRETER) != NULL;
    dataset->cut = choose_cut(request);
    bool valid = read_depth(request, &dataset->shown_depth) &&
                 read_pattern(request, OPTION_HIDE, &dataset->hide) &&
                 read_pattern(request, OPTION_FOCUS, &dataset->focus) &&
                 read_pattern(request, OPTION_IGNORE, &dataset->ignore) &&
                 read_pattern(request, OPTION_WRAPPER, &dataset->wrappers);
    FOR_EACH (path, request->values[OPTION_SUPPRESSIONS]) {
        valid = valid && suppressions_read(&dataset->suppressions, *path);
    }
    return valid;
}

static bool arrange_text_dumps(struct dataset *dataset, enum dataset_use use) {
    struct dump *dumps = dataset->dumps.items;
    if (use == DATASET_LATEST) {
        dataset->dumps.count = text_series_keep_latest(dumps, dataset->dumps.count);
    }
    return use != DATASET_SERIES || text_series_check(dumps, dataset->dumps.count);
}

bool inputs_load(struct dataset *dataset, const struct request *request, const char *const *paths,
                 size_t count, enum dataset_use use) {
    static const char *const usual[] = {DUMP_FILES_DEFAULT};
    if (!dataset_add_files(dataset, count > 0 ? paths : usual, count > 0 ? count : 1)) {
        return false;
    }
    struct debug_search search;
    return inputs_debug_search(request, &search) && inputs_read_options(dataset, request) &&
           arrange_text_dumps(dataset, use) &&
           dataset_prepare(dataset, use,
                           options_value(request, OPTION_NO_SYMBOLIZE) ? NULL : &search);
}

bool inputs_load_with_base(struct dataset *dataset, const struct request *request) {
    const word_vector *files = &request->operands;
    const char *pair[] = {files->count > 0 ? files->items[0] : DUMP_FILES_DEFAULT,
                          options_value(request, OPTION_BASE)};
    if (!pair[1]) {
        return inputs_load(dataset, request, files->items, files->count, DATASET_LATEST);
    }
    return files->count <= 1 ? inputs_load(dataset, request, pair, COUNT_OF(pair), DATASET_PAIR)
                             : FAIL("with --base, give one FILE");
}

enum status inputs_run(const struct request *request, enum dataset_use use,
                       enum status (*work)(const struct request *, const struct dataset *)) {
    struct dataset dataset = {0};
    bool loaded =
        inputs_load(&dataset, request, request->operands.items, request->operands.count, use);
    enum status status = loaded ? work(request, &dataset) : STATUS_ERROR;
    dataset_free(&dataset);
    return status;
}

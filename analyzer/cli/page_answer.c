#include "cli/page_answer.h"

#include "cli/inputs.h"
#include "cli/output.h"
#include "page/change_page.h"
#include "page/report.h"

struct writing {
    const char *path;
    struct draft draft;
    struct sources sources;
    struct page_options options;
};

static bool begin(struct writing *writing, const struct request *request) {
    *writing =
        (struct writing){output_path(request, "report.html"), .sources = inputs_sources(request)};
    writing->options.sources = options_value(request, OPTION_NO_SOURCE) ? NULL : &writing->sources;
    return options_limit(request, PAGE_USUAL_LIMIT, &writing->options.limit) &&
           output_spares_inputs(request, writing->path) &&
           file_begin(&writing->draft, writing->path);
}

static enum status finish(struct writing *writing) {
    source_free_all(&writing->sources);
    if (!file_finish(&writing->draft)) {
        return STATUS_ERROR;
    }
    output_announce(writing->path);
    return STATUS_DONE;
}

static bool are_alike(const struct dataset *dataset) {
    const struct dump *first = &dataset->dumps.items[0];
    FOR_EACH (dump, dataset->dumps) {
        if (dump->is_change != first->is_change) {
            return FAIL("%s holds changes, and %s holds sizes. Make a report of each.",
                        (dump->is_change ? dump : first)->title,
                        (dump->is_change ? first : dump)->title);
        }
    }
    return true;
}

enum status page_answer_write_report(const struct request *request, const struct dataset *dataset) {
    struct writing writing;
    if (!are_alike(dataset) || !begin(&writing, request)) {
        return STATUS_ERROR;
    }
    (dataset->dumps.items[0].is_change ? change_page_write_changes : report_write)(
        writing.draft.stream, dataset, &writing.options);
    return finish(&writing);
}

enum status page_answer_write_pair(const struct request *request, const struct dataset *dataset,
                                   size_t old) {
    struct writing writing;
    if (!begin(&writing, request)) {
        return STATUS_ERROR;
    }
    const struct series *pair = dataset->processes.items;
    change_page_write_pair(writing.draft.stream, dataset, &pair[old], &pair[1 - old],
                           options_value(request, OPTION_NORMALIZE), &writing.options);
    return finish(&writing);
}

/* Any bytes as a profile. What is accepted goes through every analysis, and must survive being
 * written and read again. */
#include "analysis/diff.h"
#include "formats/pprof_writer.h"
#include "formats/read.h"
#include "fuzzer.h"
#include "render/account_json.h"
#include "render/account_text.h"
#include "render/report.h"

static void print_account(const struct view *view, const struct pattern *wrappers) {
    struct statement statement;
    if (account_sites_find(&statement, view, wrappers)) {
        account_text_print(&statement, "title", SIZE_MAX, true);
        account_json_print(&statement, 5);
        free(statement.sites.items);
    }
}

/* Takes over both profiles. */
static void analyse(struct profile *profile, struct profile *copy) {
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : freopen("/dev/null", "w", stdout);
    const struct pattern wrappers = {0};
    struct dump_loader loader = {0};
    /* A warning for each input would drown the fuzzer's own output. */
    struct dump dumps[] = {dump_describe(&loader, profile, NULL),
                           dump_describe(&loader, copy, NULL)};
    dumps[0].has_warned = dumps[1].has_warned = true;
    struct series series = {dumps, COUNT_OF(dumps), &loader};
    const struct view *old = series_view(&series, 0);
    loader.options.counterpart = profile;
    const struct view *new = series_view(&series, 1);
    struct value_type type = profile->types.items[0];
    report_write(nowhere, &(series_vector){&series, 1, 1},
                 &(struct report_options){type, &wrappers, &(struct suppressions){0}, 5});
    free(diff_compute(old, new, type, &wrappers, true).sites.items);
    print_account(new, &wrappers);
    dump_free(&dumps[0]);
    dump_free(&dumps[1]);
    dump_close_loader(&loader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    byte_vector bytes = copy_of(data, size);
    struct profile *profile = read_profile_from(&bytes, "input");
    if (profile) {
        byte_vector written = {0};
        struct profile *copy =
            pprof_write(profile, &written) ? read_profile_from(&written, "copy") : NULL;
        if (!copy || copy->values.count != profile->values.count ||
            copy->stacks.count != profile->stacks.count ||
            copy->notes.count != profile->notes.count ||
            copy->moments.count != profile->moments.count) {
            abort();
        }
        analyse(profile, copy);
    }
    temp_release();
    return 0;
}

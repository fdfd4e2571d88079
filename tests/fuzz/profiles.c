/* Any bytes as a profile. What is accepted goes through every analysis, and must survive being
 * written and read again. */
#include "formats/pprof_writer.h"
#include "formats/read.h"
#include "fuzzer.h"
#include "page/change_page.h"
#include "page/report.h"
#include "render/account_json.h"
#include "render/account_text.h"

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
    struct dataset dataset = {0};
    VECTOR_PUSH(dataset.profiles, profile);
    VECTOR_PUSH(dataset.profiles, copy);
    /* A warning for each input would drown the fuzzer's own output. */
    dataset.loader.is_quiet = true;
    if (dataset_prepare(&dataset, DATASET_PAIR, NULL)) {
        const struct page_options options = {5};
        const struct series *pair = dataset.processes.items;
        (pair->dumps->is_change ? change_page_write_changes : report_write)(nowhere, &dataset,
                                                                            &options);
        change_page_write_pair(nowhere, &dataset, &pair[0], &pair[1], true, &options);
        print_account(series_latest(pair), &dataset.wrappers);
    }
    dataset_free(&dataset);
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

/* Any bytes as a profile. What is accepted goes through every analysis, and must survive being
 * written and read again. */
#include "analysis/diff.h"
#include "formats/pprof_writer.h"
#include "formats/read.h"
#include "fuzzer.h"
#include "render/report.h"

static void analyse(const struct profile *profile, const struct profile *copy) {
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "w");
    const struct pattern wrappers = {0};
    struct view views[2];
    struct string_pool strings = {0};
    struct dropped_frames dropped;
    dropped_frames_read(&dropped, profile);
    view_build(&views[0], profile, &(struct view_options){&strings, .dropped = &dropped});
    dropped_frames_free(&dropped);
    view_build(&views[1], copy, &(struct view_options){&strings, .counterpart = profile});
    series_vector processes = {&(struct series){views, 2}, 1, 1};
    struct value_type type = profile->types.items[0];
    report_write(nowhere, &processes,
                 &(struct report_options){type, &wrappers, &(struct suppressions){0}, 5});
    free(diff_compute(&views[0], &views[1], type, &wrappers, true).sites.items);
    view_free(&views[0]);
    view_free(&views[1]);
    string_pool_free(&strings);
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
        profile_free(copy);
        profile_free(profile);
    }
    temp_release();
    return 0;
}

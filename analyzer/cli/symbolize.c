#include "base/text.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "formats/read.h"
#include "symbols/symbolizer.h"

#include <string.h>

static bool symbolize(const struct request *request, struct profile *profile, const char *input) {
    struct debug_search search;
    if (profile->mappings.count == 0 && !profile->is_from_text) {
        return FAIL("%s: names no program or library, so there is nothing to look up",
                    profile->title);
    }
    const char *output = options_value(request, OPTION_OUTPUT);
    if (profile->is_from_text && !output && strcmp(input, "-") != 0) {
        return FAIL("%s: is another profiler's dump, which a pprof file would replace. "
                    "Name a new file with -o.",
                    profile->title);
    }
    if (!inputs_debug_search(request, &search)) {
        return false;
    }
    struct symbolizer symbolizer = {.search = &search};
    size_t lines_before = profile->lines.count;
    struct symbolizer_result result = symbolizer_run(&symbolizer, profile);
    symbolizer_close(&symbolizer);
    if (options_value(request, OPTION_HEAP_ONLY)) {
        profile_drop_mapped(profile);
    } else if (profile->lines.count == lines_before && result.with_lines == 0 &&
               result.wanting_lines > 0) {
        return FAIL("%s: found no debug information. "
                    "Build with -g, or try --debug-dir, --sysroot or DEBUGINFOD_URLS.",
                    profile->title);
    }
    if (!output_write_profile(profile, output ? output : input)) {
        return false;
    }
    FOR_EACH (comment, profile->comments) {
        const char *warning = text_after_prefix(*comment, WARNING_PREFIX);
        if (warning && profile->is_from_text) {
            error_warn("%s: %s", profile->title, warning);
        }
    }
    const struct mapping *program = profile->mappings.items;
    error_warn("%zu of %zu addresses have source lines%s", result.with_lines,
               result.with_lines + result.wanting_lines,
               result.wanting_lines == 0 || program->has_lines
                   ? ""
                   : temp_format(", but none of %s", program->path));
    return true;
}

static enum status run(const struct request *request) {
    const char *input =
        request->operands.count > 0 ? request->operands.items[0] : DUMP_FILES_DEFAULT;
    struct profile *profile = read_profile(input);
    bool done = profile && symbolize(request, profile, input);
    profile_free(profile);
    return done ? STATUS_DONE : STATUS_ERROR;
}

const struct verb VERB_SYMBOLIZE = {
    .name = "symbolize",
    .operands = "[FILE]",
    .summary = "add source lines and inlined frames to a profile",
    .details =
        "Adds source lines and inlined frames, so that the profile has them on any machine "
        "and for go tool pprof -list. It works in place unless you give -o, where - is standard output. "
        "Debug information comes from the program, from split debug files, "
        "or from the servers in DEBUGINFOD_URLS.",
    .example = "--debug-dir build/ -o lines.pb.gz heap.pb.gz",
    .options = WITH(OUTPUT) | WITH(HEAP_ONLY) | WITH_SYMBOLS,
    .most_operands = 1,
    .run = run,
};

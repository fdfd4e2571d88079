#include "profile/comments.h"

#include "base/text.h"
#include "base/version.h"

#define MOST_COMMENTS 32

static const struct {
    const char *key;
    const char *meaning;
} LOSSES[LEDGER_LOSS_KINDS] = {
    [LEDGER_LOST_SAMPLES] = {"lost_samples", "samples are missing: the profiler got no memory"},
    [LEDGER_LOST_STACKS] = {"lost_stacks",
                            "samples are under [overflow], without their stacks: the profiler "
                            "ran out of memory; raise HEAPPROF_MAX_MEMORY or HEAPPROF_RATE"},
    [LEDGER_LOST_BLOCKS] = {"lost_blocks",
                            "samples count as allocated but never as live: the profiler ran out "
                            "of memory; raise HEAPPROF_MAX_MEMORY or HEAPPROF_RATE"},
    [LEDGER_LOST_FREES] = {"lost_frees", "sampled blocks were freed by code that bypasses the "
                                         "profiler, so others may wrongly show as live"},
    [LEDGER_LOST_DUMPS] = {"lost_dumps", "earlier dumps could not be written"},
};

static void PRINTF_LIKE(3, 4)
    add(Pprof__Profile *profile, struct dictionary *dictionary, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    if (profile->comment && profile->n_comment < MOST_COMMENTS) {
        profile->comment[profile->n_comment++] = dictionary_string(dictionary, text);
    }
}

void comments_add(Pprof__Profile *profile, struct dictionary *dictionary,
                  const struct reader_summary *summary, const struct profile_facts *facts) {
    profile->comment = ARENA_NEW(dictionary->arena, int64_t, MOST_COMMENTS);
    add(profile, dictionary, "#heapprof_version=%s", HEAPPROF_VERSION);
    add(profile, dictionary, "#pid=%u", summary->identity.pid);
    add(profile, dictionary, "#command=%s", summary->identity.command);
    add(profile, dictionary, "#started_ns=%lu", summary->identity.started);
    add(profile, dictionary, "#uptime_ms=%lu", facts->uptime / CLOCK_MILLISECOND);
    add(profile, dictionary, "#reason=%s", facts->reason);
    add(profile, dictionary, "#resident_bytes=%lu", facts->resident_bytes);
    add(profile, dictionary, "#profiler_bytes=%lu", facts->own_bytes);
    add(profile, dictionary, "#unnamed_modules=%u", facts->unnamed_modules);
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        add(profile, dictionary, "#%s=%lu", LOSSES[kind].key, summary->losses[kind]);
        if (summary->losses[kind] > 0) {
            add(profile, dictionary, "heapprof: %lu %s", summary->losses[kind],
                LOSSES[kind].meaning);
        }
    }
    if (facts->unnamed_modules > 0) {
        add(profile, dictionary,
            "heapprof: %u modules show offsets instead of names: their files were gone, changed "
            "or unreadable",
            facts->unnamed_modules);
    }
    if (facts->warning) {
        add(profile, dictionary, "heapprof: %s", facts->warning);
    }
}

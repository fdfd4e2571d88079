#include "scan/scan.h"

#include "base/text.h"
#include "base/version.h"
#include "model/parts.h"
#include "scan/accounting.h"
#include "scan/findings.h"
#include "scan/glibc.h"
#include "scan/other_allocator.h"
#include "support/error.h"
#include "target/capture.h"

#include <inttypes.h>

static void PRINTF_LIKE(2, 3) add_comment(struct profile *profile, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    profile_add_comment(profile, temp_printable(temp_format_list(format, arguments)));
    va_end(arguments);
}

static struct heap_walk walk_heap(const struct still *still, struct block_map *map) {
    /* Beside another allocator, what little glibc's has given out is walked too. */
    struct heap_walk walk = glibc_walk(still, &map->visitor);
    if (other_allocator_name(still)) {
        walk = other_allocator_walk(still, &map->visitor);
    }
    block_map_finish(map);
    return walk;
}

struct profile *scan_begin_profile(const struct still *still, enum dump_reason reason,
                                   struct symbolizer *symbolizer) {
    if (still->has_library) {
        return capture_profile(&still->ledger, reason, still->pid, symbolizer);
    }
    struct profile *profile = profile_create(temp_format("process %d", still->pid));
    struct profile_filler filler = parts_filler(profile);
    const struct profile_header header = {
        PERIOD_TYPE, 1, (int64_t)clock_calendar(), 0, sample_type_name(SAMPLE_INUSE_SPACE), "",
        "",          ""};
    filler.sink.begin(&filler.sink, &header, SAMPLE_TYPES, SAMPLE_TYPE_COUNT);
    struct proc_status status;
    add_comment(profile, "#" FACT_VERSION "=" HEAPPROF_VERSION);
    add_comment(profile, "#" FACT_PID "=%d", still->pid);
    add_comment(profile, "#" FACT_COMMAND "=%s",
                still->threads.count > 0                ? still->threads.items[0].name
                : proc_read_status(still->pid, &status) ? status.command
                                                        : "");
    add_comment(profile, "#" FACT_REASON "=%s", DUMP_REASONS[reason]);
    return profile;
}

static void warn_of_runtimes(struct profile *profile, const module_vector *modules) {
    static const char *const runtimes[][2] = {
        {"libjvm.", "a JVM"},        {"libj9vm", "a JVM"},
        {"libcoreclr.", ".NET"},     {"libmozjs", "SpiderMonkey"},
        {"libxul.", "SpiderMonkey"}, {"libgc.so", "the Boehm collector"}};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        if (modules_find(modules, runtimes[i][0])) {
            add_comment(profile,
                        WARNING_PREFIX
                        "the process has %s, which hides some pointers. "
                        "A block that is called unreachable may be held all the same.",
                        runtimes[i][1]);
        }
    }
    const char *python = profile_fact(profile, FACT_PYTHON_MODE);
    if (python && strcmp(python, "objects") == 0) {
        add_comment(profile,
                    WARNING_PREFIX "Python's small objects are not malloc's blocks, and the "
                                   "scan cannot tell whether they are lost.");
    }
}

static void add_facts(struct profile *profile, const struct still *still,
                      const struct heap_walk *walk, const struct marker *marker) {
    static const char *const coverages[] = {[HEAP_UNKNOWN] = SCAN_UNKNOWN,
                                            [HEAP_IN_PART] = SCAN_AT_LEAST,
                                            [HEAP_WHOLE] = SCAN_COMPLETE};
    add_comment(profile, "#" FACT_SCAN "=%s", coverages[walk->coverage]);
    add_comment(profile, "#" FACT_ALLOCATOR "=%s", walk->allocator ? walk->allocator : "");
    add_comment(profile, "#" FACT_PAUSE "=%" PRIu64, still->pause / CLOCK_MILLISECOND);
    if (walk->coverage != HEAP_WHOLE) {
        add_comment(profile, WARNING_PREFIX "%s: %s",
                    walk->coverage == HEAP_UNKNOWN ? "what is unreachable is unknown"
                                                   : "more may be unreachable than was found",
                    walk->trouble);
    }
    if (walk->coverage != HEAP_UNKNOWN) {
        add_comment(profile, "#" FACT_UNREACHABLE_BYTES "=%" PRIu64, marker->lost.bytes);
        add_comment(profile, "#" FACT_UNREACHABLE_OBJECTS "=%" PRIu64, marker->lost.objects);
        add_comment(profile, "#" FACT_HEAP_BYTES "=%" PRIu64,
                    marker->lost.bytes + marker->held.bytes);
        add_comment(profile, "#" FACT_HEAP_OBJECTS "=%" PRIu64,
                    marker->lost.objects + marker->held.objects);
    }
}

static void spare_rows(struct marker *marker, const bool *spared) {
    FOR_EACH (sample, marker->samples->blocks) {
        if (spared && spared[sample->row]) {
            marker_add_word(marker, sample->address, 0);
        }
    }
}

struct scan_result scan_still(struct still *still, enum dump_reason reason,
                              struct symbolizer *symbolizer) {
    return scan_still_sparing(still, reason, symbolizer, NULL);
}

struct scan_result scan_still_sparing(struct still *still, enum dump_reason reason,
                                      struct symbolizer *symbolizer, const bool *spared) {
    module_vector modules = modules_read(still, symbolizer->search);
    struct block_map map;
    block_map_open(&map, still);
    struct heap_walk walk = walk_heap(still, &map);
    bool is_known = walk.coverage != HEAP_UNKNOWN;
    struct samples samples = {0};
    struct roots roots = {0};
    const struct reader_summary *summary = &still->ledger.summary;
    struct marker marker = {&map, &samples,
                            still->has_library && summary->period == 1 && !summary->is_attached,
                            !still->has_library};
    if (is_known && still->has_library) {
        samples_match(&samples, &still->ledger, &map);
    }
    if (is_known) {
        roots_mark(&roots, &marker, &modules);
        spare_rows(&marker, spared);
        marker_finish(&marker);
    }
    struct profile *profile = scan_begin_profile(still, reason, symbolizer);
    if (!still->has_library) {
        add_comment(profile, WARNING_PREFIX
                    "there are no stacks, since the process does not have the library. "
                    "Start it with heapprof run, or with LD_PRELOAD=libheapprof.so. "
                    "heapprof attach gives those of new blocks.");
    }
    if (profile && is_known && !still->has_library) {
        findings_add_without_stacks(profile, &marker, &roots);
    } else if (profile && is_known && !findings_add_to_rows(profile, &samples, &roots)) {
        profile_free(profile);
        profile = NULL;
    }
    if (profile) {
        add_facts(profile, still, &walk, &marker);
        warn_of_runtimes(profile, &modules);
    }
    if (profile && still->pages.count > 0) {
        struct account account =
            accounting_make(profile, still, &modules, (struct accounting_terms){0}, &(bool){0});
        account_write(&account, profile);
    }
    marker_free(&marker);
    roots_free(&roots);
    samples_free(&samples);
    block_map_close(&map);
    modules_free(&modules);
    return (struct scan_result){profile, walk};
}

#include "serve/metrics.h"

#include "support/temp.h"

#include <inttypes.h>
#include <string.h>

static void describe(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP heapprof_%s %s\n# TYPE heapprof_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

void metrics_write(FILE *out, const struct family_totals *totals) {
    const struct {
        const char *name, *help;
        uint64_t value;
    } metrics[] = {
        {"live_bytes", "Estimated bytes that are allocated and not freed.",
         totals->values.live_bytes},
        {"live_objects", "Estimated blocks that are allocated and not freed.",
         totals->values.live_objects},
        {"peak_bytes", "The sum of each process's most live bytes. Sampled, it reads high.",
         totals->values.peak_bytes},
        {"allocated_bytes_total", "Estimated bytes allocated so far.",
         totals->values.allocated_bytes},
        {"allocated_objects_total", "Estimated blocks allocated so far.",
         totals->values.allocated_objects},
        {"resident_bytes", "Resident memory. Shared pages count in each process.",
         totals->resident_bytes},
        {"anonymous_bytes", "Resident memory that no file backs.", totals->anonymous_bytes},
        {"mapped_bytes", "Address space in use.", totals->mapped_bytes},
        {"profiler_bytes", "Address space of the profiler's tables.", totals->profiler_bytes},
        {"processes", "Profiled processes that are running.", totals->processes},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        describe(out, metrics[i].name, metrics[i].help);
        fprintf(out, "heapprof_%s %" PRIu64 "\n", metrics[i].name, metrics[i].value);
    }
    describe(out, "lost_total", "What the profiler could not record or write.");
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        fprintf(out, "heapprof_lost_total{kind=\"%s\"} %" PRIu64 "\n", LOSS_KINDS[kind].name,
                totals->losses[kind]);
    }
}

void metrics_write_gauges(FILE *out, const struct gauges *gauges) {
    static const char *const helps[GAUGE_COUNT] = {
        [GAUGE_ACTIVE] = "The allocator's pages that hold blocks in use.",
        [GAUGE_ALLOCATED] = "The blocks in use, by the allocator's own count.",
        [GAUGE_MAPPED] = "The memory that the allocator has mapped for use.",
        [GAUGE_METADATA] = "The allocator's own records.",
        [GAUGE_RESIDENT] = "The most of the allocator's memory that can be resident.",
        [GAUGE_RETAINED] = "Address space that the allocator keeps, with no memory behind it."};
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if (gauges->has[gauge]) {
            const char *name = temp_format("allocator_%s_bytes", GAUGE_NAMES[gauge]);
            describe(out, name, helps[gauge]);
            fprintf(out, "heapprof_%s %" PRIu64 "\n", name, gauges->bytes[gauge]);
        }
    }
    if (gauges_has_any(gauges)) {
        describe(out, "allocator_age_seconds", "How old the oldest of the allocator's figures is.");
        fprintf(out, "heapprof_allocator_age_seconds %" PRIu64 ".%03" PRIu64 "\n",
                gauges->age / CLOCK_SECOND, gauges->age % CLOCK_SECOND / CLOCK_MILLISECOND);
    }
}

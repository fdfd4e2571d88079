#include "serve/metrics.h"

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

/* The library's side of include/heapprof.h. */
#define HEAPPROF_BUILDING_LIBRARY
#include "heapprof.h"

#include "dump/bypass.h"
#include "dump/dump.h"
#include "interpose/allocation.h"
#include "ledger/reader.h"
#include "runtime/startup.h"
#include "sample/busy.h"
#include "sample/countdown.h"
#include "sample/filter.h"
#include "sample/process.h"
#include "sample/weight.h"

EXPORT int heapprof_active(void);
EXPORT int heapprof_dump(const char *path);
EXPORT int heapprof_set_rate(size_t bytes);
EXPORT int heapprof_stats(struct heapprof_stats *stats, size_t size);
EXPORT void heapprof_track(const void *block, size_t size);
EXPORT void heapprof_untrack(const void *block);

int heapprof_active(void) {
    return startup_ensure();
}

int heapprof_dump(const char *path) {
    return startup_ensure() ? dump_profile(DUMP_API, path) : -ENOSYS;
}

int heapprof_set_rate(size_t bytes) {
    if (!startup_ensure()) {
        return -ENOSYS;
    }
    if (bytes > WEIGHT_LARGEST_RATE) {
        return -EINVAL;
    }
    countdown_set_rate((uint32_t)bytes);
    busy_begin();
    struct ledger *ledger = process_ledger();
    if (ledger && bytes != 0) {
        ledger_set_period(ledger, (uint32_t)bytes);
    }
    busy_end();
    return 0;
}

static void read_ledger(const struct ledger *ledger, struct heapprof_stats *stats) {
    struct reader_summary summary;
    reader_summarise(ledger, &summary);
    struct site_values totals = reader_totals(ledger);
    stats->alloc_objects = totals.allocated_objects;
    stats->alloc_space = totals.allocated_bytes;
    stats->inuse_objects = totals.live_objects;
    stats->inuse_space = totals.live_bytes;
    stats->peak_space = summary.peak_bytes;
    stats->temp_objects = totals.short_lived_objects;
    stats->temp_space = totals.short_lived_bytes;
    stats->lost_samples = summary.losses[LEDGER_LOST_SAMPLES];
    stats->lost_stacks = summary.losses[LEDGER_LOST_STACKS];
    stats->lost_blocks = summary.losses[LEDGER_LOST_BLOCKS];
    stats->lost_frees = summary.losses[LEDGER_LOST_FREES];
    stats->lost_dumps = summary.losses[LEDGER_LOST_DUMPS];
}

int heapprof_stats(struct heapprof_stats *stats, size_t size) {
    memset(stats, 0, size);
    if (!startup_ensure()) {
        return -ENOSYS;
    }
    struct heapprof_stats all = {.rate = process_rate(), .profiler_bytes = dump_own_bytes()};
    busy_begin();
    const struct ledger *ledger = process_ledger();
    if (ledger) {
        read_ledger(ledger, &all);
    }
    busy_end();
    memcpy(stats, &all, size < sizeof all ? size : sizeof all);
    return 0;
}

static NOINLINE void sampled_track(const void *block, size_t size) {
    struct unwind_registers caller = UNWIND_CALLER();
    bypass_rule_out();
    allocation_record(allocation_begin(size), sampler_pool_block(block), size, &caller);
}

void heapprof_track(const void *block, size_t size) {
    if (UNLIKELY(countdown_take(size))) {
        sampled_track(block, size);
    }
}

void heapprof_untrack(const void *block) {
    if (UNLIKELY(filter_may_hold((uintptr_t)block))) {
        sampler_free(sampler_pool_block(block));
    }
}

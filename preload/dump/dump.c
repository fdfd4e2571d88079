#include "dump/dump.h"

#include "base/log.h"
#include "base/side_stack.h"
#include "dump/bypass.h"
#include "dump/output.h"
#include "profile/builder.h"
#include "profile/pprof_stream.h"
#include "sample/filter.h"
#include "sample/process.h"
#include "unwind/unwind.h"

#include <errno.h>

#define STACK_SIZE ((size_t)256 << 10)

struct job {
    enum dump_reason reason;
    const char *path;
    uint64_t own_bytes;
    int result;
};

static THREAD_LOCAL volatile bool is_dumping;
/* Access to this is sequentially consistent, which is cheap enough since dumps are rare. */
static _Atomic int32_t running;

uint64_t dump_own_bytes(void) {
    return system_mapped_bytes() + sizeof filter_counters;
}

static int make_file(const struct job *job, struct arena *arena, struct claim *claim,
                     ProtobufCBinaryData *file) {
    struct ledger *ledger = process_require_ledger();
    uint64_t now = clock_monotonic();
    struct profile_facts facts = {
        .reason = job->reason,
        .resident = resident_read_own(bin_time(process_state.identity.clock_origin, now)),
        .own_bytes = job->own_bytes};
    struct snapshot snapshot;
    int error = ledger ? snapshot_take(&snapshot, ledger, now, arena) : -ENOMEM;
    if (error < 0) {
        return error;
    }
    /* This is for the history of later dumps. */
    if (job->reason != DUMP_EXIT) {
        resident_log_add(ledger, &facts.resident);
    }
    facts.time = clock_calendar();
    facts.uptime = now - snapshot.summary.identity.clock_origin;
    char warning[BYPASS_TEXT_CAPACITY];
    facts.warnings[0] = bypass_report(warning);
    facts.warnings[1] = unwind_trouble();
    *claim = claim_make(job->reason == DUMP_SIGNAL || job->reason == DUMP_API,
                        snapshot.totals.allocated_bytes, lineage_of_this_process());
    struct profile_sink *stream =
        pprof_stream_begin((ProtobufCBinaryData){sizeof *claim, (void *)claim}, arena);
    if (stream &&
        builder_build(&snapshot, &(struct names_view){"", "/proc/self"}, &facts, stream)) {
        *file = pprof_stream_end(stream);
    }
    return file->data ? 0 : -ENOMEM;
}

static int report_failure(int error) {
    log_line(LOG_ERROR, "cannot make a profile for " LOG_PATH ": %s.", output_latest_path(),
             system_error_text(error));
    return error;
}

static void work(void *argument) {
    struct job *job = argument;
    struct arena arena = {0};
    struct claim claim;
    ProtobufCBinaryData file = {0};
    int error = make_file(job, &arena, &claim, &file);
    job->result = error < 0   ? report_failure(error)
                  : job->path ? output_write_to(file, job->path)
                              : output_write_usual(file, &claim);
    arena_release(&arena);
}

static int run_on_own_stack(enum dump_reason reason, const char *path) {
    struct job job = {reason, path, dump_own_bytes()};
    is_dumping = true;
    int result = side_stack_run(STACK_SIZE, work, &job) ? job.result : report_failure(-ENOMEM);
    is_dumping = false;
    return result;
}

int dump_profile(enum dump_reason reason, const char *path) {
    int saved_errno = errno;
    /* No handler of the host's may run on our stack, and no cancellation cut a file short. */
    uint64_t mask = system_block_signals();
    /* A dump can come up inside another only if something that it calls allocates. */
    int result = -EBUSY;
    if (!is_dumping && process_generation() != 0) {
        atomic_fetch_add(&running, 1);
        result = run_on_own_stack(reason, path);
        atomic_fetch_sub(&running, 1);
    }
    if (result < 0) {
        process_count_loss(LEDGER_LOST_DUMPS);
    }
    system_restore_signals(mask);
    errno = saved_errno;
    return result;
}

bool dump_is_running(void) {
    return atomic_load(&running) > 0;
}

void dump_begin_process(uint32_t pid) {
    atomic_store(&running, 0);
    output_begin_process(pid);
}

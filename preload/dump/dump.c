#include "dump/dump.h"

#include "base/log.h"
#include "base/text.h"
#include "bind/exports.h"
#include "dump/output.h"
#include "profile/builder.h"
#include "profile/pprof_stream.h"
#include "sample/filter.h"
#include "sample/process.h"
#include "sample/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#define STACK_SIZE ((size_t)256 << 10)
#define LONGEST_WAIT_MILLISECONDS 5000

struct job {
    char stack[STACK_SIZE];
    ucontext_t caller, worker;
    enum dump_reason reason;
    const char *path;
    uint64_t own_bytes;
    int result;
};

/* The job is passed here because makecontext cannot pass a pointer. */
static THREAD_LOCAL struct job *current_job;
/* Access to this is sequentially consistent, which is cheap enough since dumps are rare. */
static _Atomic int32_t running;

uint64_t dump_own_bytes(void) {
    return system_mapped_bytes() + sizeof filter_counters;
}

static uint64_t resident_bytes(void) {
    char text[128] = "";
    system_read_text("/proc/self/statm", text, sizeof text);
    const char *second = strchr(text, ' ');
    uint64_t pages = 0;
    if (second++) {
        text_read_decimal(&second, &pages);
    }
    return pages * getauxval(AT_PAGESZ);
}

/* Says why there is little or nothing in the profile, if that is because the program's
 * allocations do not come to us. */
static const char *explain_bypass(char *buffer, size_t capacity) {
    const struct image *owner = exports_find_ahead("malloc").image;
    if (!owner || sampler_seen_any()) {
        return NULL;
    }
    if (*owner->name) {
        text_format(buffer, capacity,
                    "the profile is empty because %.200s comes before libheapprof.so and takes "
                    "the calls to malloc. Put libheapprof.so first in LD_PRELOAD.",
                    text_base_name(owner->name));
    } else {
        text_format(buffer, capacity,
                    "the profile is empty because the program defines its own malloc. "
                    "Link it to a shared allocator, or report its blocks with heapprof_track.");
    }
    log_line(LOG_ERROR, "%s", buffer);
    return buffer;
}

static int make_file(const struct job *job, struct arena *arena, struct claim *claim,
                     ProtobufCBinaryData *file) {
    const struct ledger *ledger = process_require_ledger();
    struct profile_facts facts = {
        .reason = job->reason, .resident_bytes = resident_bytes(), .own_bytes = job->own_bytes};
    struct snapshot snapshot;
    uint64_t now = clock_monotonic();
    int error = ledger ? snapshot_take(&snapshot, ledger, now, arena) : -ENOMEM;
    if (error < 0) {
        return error;
    }
    facts.time = clock_calendar();
    facts.uptime = now - snapshot.summary.identity.clock_origin;
    char warning[400];
    facts.warnings[0] = snapshot.sites ? NULL : explain_bypass(warning, sizeof warning);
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

static void work(void) {
    struct job *job = current_job;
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
    uint64_t own_bytes = dump_own_bytes();
    struct job *job = current_job = system_map(sizeof *job);
    if (!job) {
        return report_failure(-ENOMEM);
    }
    job->reason = reason;
    job->path = path;
    job->own_bytes = own_bytes;
    job->result = -ENOSYS;
    if (getcontext(&job->worker) == 0) {
        job->worker.uc_stack = (stack_t){.ss_sp = job->stack, .ss_size = sizeof job->stack};
        job->worker.uc_link = &job->caller;
        makecontext(&job->worker, work, 0);
        swapcontext(&job->caller, &job->worker);
    }
    int result = current_job->result;
    system_unmap(current_job, sizeof *current_job);
    current_job = NULL;
    return result;
}

int dump_profile(enum dump_reason reason, const char *path) {
    int saved_errno = errno;
    /* No handler of the host's may run on our stack, and no cancellation cut a file short. */
    uint64_t mask = system_block_signals();
    /* A dump can come up inside another only if something that it calls allocates. */
    int result = -EBUSY;
    if (!current_job && process_generation() != 0) {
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

void dump_wait_for_others(void) {
    for (int waited = 0; dump_is_running() && waited < LONGEST_WAIT_MILLISECONDS; waited++) {
        system_sleep(CLOCK_MILLISECOND);
    }
}

void dump_begin_process(uint32_t pid) {
    atomic_store(&running, 0);
    output_begin_process(pid);
}

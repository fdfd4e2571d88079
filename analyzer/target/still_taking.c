#include "target/still_taking.h"

#include "base/system.h"
#include "support/error.h"
#include "support/format.h"
#include "support/temp.h"
#include "target/clone.h"
#include "target/clone_gauges.h"
#include "target/clone_stub.h"
#include "target/proc_ledger.h"
#include "target/refusal.h"
#include "target/room.h"
#include "target/status_file.h"
#include "target/still_pages.h"

#include <errno.h>

/* What a pause takes, in nanoseconds, as bench/scan.py shows it on a small virtual machine. */
#define TIME_TO_COPY_BYTE 0.6
#define TIME_TO_CLONE_BYTE 0.04
#define TIME_FOR_THREAD 50000.0

/* For a shorter pause than this, it is not worth running code in the process. */
#define SHORT_PAUSE (30.0 * CLOCK_MILLISECOND)
#define LONG_PAUSE (1.0 * CLOCK_SECOND)
/* A clone can fail by chance, as when the only thread was taking a signal. */
#define CLONE_ATTEMPTS 3
/* So can a look at a running process, which may be in an exec. */
#define SURVEY_ATTEMPTS 5
#define NO_DEADLINE UINT64_MAX

struct taking {
    struct still *still;
    pid_t pid;
    const struct still_limits *limits;
    descriptor_vector epoll_sets;
    struct still_plan plan;
    struct pause pause;
    bool wants_clone, clone_has_failed;
    struct clone clone;
    struct page_stock stock;
};

/* What is known before the pause. Times are nanoseconds. */
struct forecast {
    double copying, cloning;
    uint64_t bytes;
    bool can_clone;
    bool clone_gives_gauges;
};

static bool copy_ledger(struct taking *taking, bool with_blocks) {
    struct still *still = taking->still;
    struct proc_status status;
    enum proc_outcome outcome =
        proc_copy_ledger_through(taking->pid, still->pid, with_blocks, &still->ledger);
    /* A child of vfork shows its parent's ledger. */
    still->has_library = outcome == PROC_COPIED && proc_read_status(taking->pid, &status) &&
                         still->ledger.summary.identity.pid == (uint32_t)status.own_pid;
    /* Version 1 does not say where it lies, so every block in it would seem to be held. */
    if (still->has_library && !ledger_header(&still->ledger.ledger)->has_history) {
        return FAIL("its library is too old for a scan. Restart it with this version's library.");
    }
    still->gauges = still->has_library ? gauges_in_ledger(&still->ledger) : (struct gauges){0};
    return outcome != PROC_FAILED;
}

/* `more` is what is needed besides the pages and the caller's work on them. */
static bool check_room(const struct taking *taking, uint64_t more) {
    const struct still_plan *plan = &taking->plan;
    more += (uint64_t)((double)plan->bytes * taking->limits->working_memory);
    uint64_t in_hand = taking->stock.size < plan->bytes ? taking->stock.size : plan->bytes;
    return room_check(plan->bytes - in_hand + more, plan->span + more);
}

/* Copies all that the clone will not have, if there is to be one. */
static bool copy_while_still(void *context) {
    struct taking *taking = context;
    struct still *still = taking->still;
    epoll_sets_read(still->pid, &taking->epoll_sets, &still->epoll_words);
    return copy_ledger(taking, true) &&
           still_plan_make(&taking->plan, still, taking->limits->purpose) &&
           check_room(taking, 0) && still_pages_reserve(still, &taking->plan, &taking->stock) &&
           still_pages_copy(still, &taking->plan, still->pid,
                            taking->wants_clone ? STILL_NOT_IN_CLONE : STILL_WHOLE,
                            taking->pause.deadline);
}

static bool read_threads(struct taking *taking) {
    struct still *still = taking->still;
    FOR_EACH (thread, taking->pause.threads) {
        struct thread_registers registers;
        if (!registers_read(thread->id, &registers)) {
            return errno == ESRCH ? FAIL("it ended as it was being paused.")
                                  : FAIL("it is no 64-bit program, so it cannot be copied.");
        }
        /* The kernel's workers, and the reaper of another scan, run none of the program. */
        if (registers.stack_pointer > CLONE_STUB_NO_STACK) {
            VECTOR_PUSH(still->threads, registers);
        }
        still->pid = still->pid == 0 || thread->id == taking->pid ? thread->id : still->pid;
    }
    return true;
}

static bool trace(void *context) {
    struct taking *taking = context;
    struct still *still = taking->still;
    struct pause *pause = &taking->pause;
    bool taken =
        pause_begin(pause) && read_threads(taking) && pause_work(pause, copy_while_still, taking);
    if (taken && taking->wants_clone) {
        bool is_made = !taking->plan.forbids_clone && clone_make(&taking->clone, pause, still);
        bool is_in_time = pause_is_in_time(pause);
        taken = still->was_cloned = is_made && is_in_time;
        taking->clone_has_failed = !is_made && is_in_time;
    }
    pause_end(pause);
    still->pause = pause->length;
    if (!still->was_cloned) {
        return taken;
    }
    taken = still_pages_copy(still, &taking->plan, taking->clone.pid, STILL_IN_CLONE, NO_DEADLINE);
    if (!clone_is_alive(&taking->clone)) {
        return FAIL("the clone that its memory was being read from was killed, "
                    "perhaps for lack of memory. Try again.");
    }
    if (taken && taking->limits->purpose != STILL_FOR_MARKING) {
        clone_gauges_read(&taking->clone, still);
    }
    return taken;
}

static bool survey(struct taking *taking, struct status_file *status) {
    struct still *still = taking->still;
    still_free(still);
    still_plan_free(&taking->plan);
    if (!status_file_read(status, taking->pid) || status_file_has_ended(status) ||
        status_file_number(status, "Tgid") == 0) {
        refusal_record(taking->pid, ESRCH);
        return false;
    }
    taking->pid = (pid_t)status_file_number(status, "Tgid");
    still->pid = proc_live_thread(taking->pid);
    return copy_ledger(taking, false) &&
           still_plan_make(&taking->plan, still, taking->limits->purpose);
}

/* Fails if a copy could not be made, so that the process is not paused in vain. */
static bool make_forecast(struct taking *taking, struct forecast *forecast) {
    const struct still *still = taking->still;
    const struct still_plan *plan = &taking->plan;
    struct status_file status;
    for (int i = 1; !survey(taking, &status); i++) {
        if (i == SURVEY_ATTEMPTS) {
            return false;
        }
        system_sleep(CLOCK_MILLISECOND);
    }
    taking->epoll_sets = epoll_sets_find(still->pid);
    if (!check_room(taking, still->ledger.mapped_bytes)) {
        return false;
    }
    forecast->bytes = plan->bytes + still->ledger.mapped_bytes;
    forecast->copying = TIME_TO_COPY_BYTE * (double)forecast->bytes +
                        TIME_FOR_THREAD * (double)status_file_number(&status, "Threads");
    forecast->cloning =
        forecast->copying - (TIME_TO_COPY_BYTE - TIME_TO_CLONE_BYTE) * (double)plan->bytes_in_clone;
    /* At worst the process writes to every page while the clone lives. */
    uint64_t growth = plan->bytes_in_clone + (status_file_number(&status, "VmPTE") << 10);
    forecast->can_clone = !plan->forbids_clone && clone_may_be_possible(still->pid) &&
                          room_is_there_for_both(still->pid, growth, forecast->bytes);
    forecast->clone_gives_gauges =
        taking->limits->purpose != STILL_FOR_MARKING && clone_gauges_can_be_had(still->pid);
    return true;
}

static bool is_over_limit(const struct taking *taking, double time) {
    return taking->limits->longest_pause != 0 && time > (double)taking->limits->longest_pause;
}

/* This comes before the pause, since a write to stderr can block. */
static bool announce(const struct taking *taking, double time, uint64_t bytes) {
    const char *length = format_seconds(time / CLOCK_SECOND);
    if (is_over_limit(taking, time)) {
        return FAIL("copying its %s would pause it for about %s, and --max-pause is %s. "
                    "Allow a longer pause.",
                    format_bytes((double)bytes), length,
                    format_seconds((double)taking->limits->longest_pause / CLOCK_SECOND));
    }
    if (time >= LONG_PAUSE) {
        error_warn("pausing process %d for about %s, to copy its %s. Ctrl-C lets it go on at once.",
                   taking->pid, length, format_bytes((double)bytes));
    }
    return true;
}

static bool attempt(struct taking *taking, bool wants_clone) {
    /* For a moment the stock needs address space beside that of the copy and the work. */
    struct page_stock stock = !wants_clone && room_check(taking->plan.bytes, 3 * taking->plan.span)
                                  ? still_pages_stock(taking->still, &taking->plan)
                                  : (struct page_stock){0};
    still_free(taking->still);
    still_plan_free(&taking->plan);
    *taking = (struct taking){taking->still,
                              taking->pid,
                              taking->limits,
                              taking->epoll_sets,
                              .pause = {taking->pid, taking->limits->longest_pause},
                              .wants_clone = wants_clone,
                              .stock = stock};
    bool taken = pause_run_tracer(trace, taking);
    still_pages_free_stock(&taking->stock);
    clone_await_end(&taking->clone, taking->pid);
    return taken;
}

static bool take(struct taking *taking) {
    struct forecast forecast;
    if (!make_forecast(taking, &forecast)) {
        return false;
    }
    if (forecast.can_clone &&
        (forecast.copying - forecast.cloning > SHORT_PAUSE || forecast.clone_gives_gauges ||
         is_over_limit(taking, forecast.copying))) {
        if (!announce(taking, forecast.cloning, forecast.bytes)) {
            return false;
        }
        for (int i = 0; i < CLONE_ATTEMPTS; i++) {
            bool taken = attempt(taking, true);
            if (!taking->clone_has_failed) {
                return taken;
            }
        }
    }
    return announce(taking, forecast.copying, forecast.bytes) && attempt(taking, false);
}

bool still_take(struct still *still, pid_t pid, const struct still_limits *limits) {
    *still = (struct still){0};
    struct taking taking = {still, pid, limits};
    bool taken = take(&taking);
    still_plan_free(&taking.plan);
    free(taking.epoll_sets.items);
    return taken || FAIL_IN(temp_format("process %d", pid));
}

bool still_take_held(struct still *still, pid_t held, thread_vector threads,
                     const struct still_limits *limits) {
    *still = (struct still){.pid = held, .threads = threads};
    uint64_t start = clock_monotonic();
    struct status_file status;
    pid_t pid = status_file_read(&status, held) ? (pid_t)status_file_number(&status, "Tgid") : held;
    struct taking taking = {still, pid, limits, epoll_sets_find(held),
                            .pause.deadline = NO_DEADLINE};
    bool taken = copy_while_still(&taking);
    still_plan_free(&taking.plan);
    free(taking.epoll_sets.items);
    still->pause = clock_monotonic() - start;
    return taken || FAIL_IN(temp_format("process %d", pid));
}

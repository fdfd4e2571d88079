#include "cpu/census.h"

#include "base/clock.h"
#include "cpu/feed.h"
#include "cpu/glimpse.h"
#include "cpu/time_profile.h"
#include "model/time_schema.h"
#include "support/error.h"
#include "support/format.h"

#define HZ 1000
#define STEP (2 * CLOCK_MILLISECOND)
/* A running thread may have to wait for a CPU first. */
#define LONGEST_WAIT (500 * CLOCK_MILLISECOND)
#define LONGEST_STOPPING (2 * CLOCK_SECOND)

/* A thread's `row` is set once it is in the tally. */
struct census {
    struct tasks tasks;
    struct time_tally tally;
    task_vector pending;
    size_t stops;
    uint64_t longest_stop;
};

static void enter(struct census *census, struct task *task, size_t row) {
    time_tally_count(&census->tally, row, 1);
    task->row = row + 1;
}

static void enter_walk(struct census *census, struct task *task, enum thread_state state,
                       uint64_t innermost, const struct walk *walk) {
    struct tally_labels labels = {task->name, state, task->id};
    enter(census, task, time_tally_row_of_walk(&census->tally, labels, innermost, walk));
}

static void take_sample(void *context, const struct feed_sample *sample) {
    struct census *census = context;
    FOR_EACH (task, census->pending) {
        if (*task == sample->task && sample->task->row == 0) {
            enter_walk(census, *task, STATE_RUNNING, sample->is_in_kernel ? FRAME_KERNEL : 0,
                       sample->walk);
        }
    }
}

/* Enters the threads that wait. Those that have ended, or that we may not read, are dropped. */
static void look_at_pending(struct census *census) {
    size_t kept = 0;
    FOR_EACH (pending, census->pending) {
        struct task *task = *pending;
        struct walk walk;
        enum thread_state state;
        enum glimpse glimpse =
            task->row != 0 ? GLIMPSE_FAILED : glimpse_waiting(task, &state, &walk);
        if (glimpse == GLIMPSE_WAITING) {
            enter_walk(census, task, state, 0, &walk);
        } else if (glimpse != GLIMPSE_FAILED) {
            census->pending.items[kept++] = task;
        }
    }
    census->pending.count = kept;
}

static bool sample_pending(struct census *census) {
    struct feed feed = {&census->tasks, take_sample, census};
    bool is_open = events_open(&feed.events, EVENT_CLOCK, HZ, false);
    /* Nothing is inherited and no end is reported, so the list of threads stays as it is. */
    struct perf_event_attr *attributes = &feed.events.attributes;
    attributes->inherit = attributes->task = attributes->comm = false;
    attributes->mmap = attributes->mmap2 = false;
    FOR_EACH (task, census->pending) {
        is_open = is_open && feed_follow(&feed, *task);
    }
    uint64_t deadline = clock_monotonic() + LONGEST_WAIT;
    while (is_open && census->pending.count > 0 && clock_monotonic() < deadline) {
        rings_wait(&feed.events.rings, clock_monotonic() + STEP, (struct pollfd){-1});
        feed_drain(&feed);
        look_at_pending(census);
    }
    events_close(&feed.events);
    return is_open;
}

static void take_stop(void *context, const struct glimpse_stop *stop) {
    struct census *census = context;
    enter_walk(census, stop->task, STATE_RUNNING, stop->is_in_call ? FRAME_KERNEL : 0, stop->walk);
    census->stops++;
    census->longest_stop =
        stop->length > census->longest_stop ? stop->length : census->longest_stop;
}

static struct profile *finish(struct census *census, struct time_profile_form *form,
                              const char *cause) {
    look_at_pending(census);
    FOR_EACH (task, census->pending) {
        struct tally_labels labels = {(*task)->name, STATE_RUNNING, (*task)->id};
        enter(census, *task, time_tally_row_of_marker(&census->tally, labels, FRAME_UNSAMPLED));
    }
    struct profile *profile = time_profile_make(&census->tally, &census->tasks, form);
    if (census->stops > 0) {
        time_profile_warn(profile, "%zu running %s stopped for up to %s: %s", census->stops,
                          census->stops == 1 ? "thread was" : "threads were",
                          format_seconds((double)census->longest_stop / CLOCK_SECOND), cause);
    }
    if (census->pending.count > 0) {
        time_profile_warn(profile, "%zu running %s no stack: %s", census->pending.count,
                          census->pending.count == 1 ? "thread has" : "threads have", cause);
    }
    return profile;
}

static struct profile *take(struct census *census, bool may_stop) {
    const struct task *first = census->tasks.threads;
    struct time_profile_form form = {{TIME_THREADS, "count"},
                                     .time = clock_calendar(),
                                     .states = TIME_PROFILE_ALL_STATES,
                                     .pid = first->process->map.pid,
                                     .command = first->name};
    for (struct task *task = census->tasks.threads; task; task = task->hh.next) {
        VECTOR_PUSH(census->pending, task);
    }
    look_at_pending(census);
    const char *cause = census->pending.count == 0 || sample_pending(census)
                            ? "no sample came, as happens in the kernel or while all CPUs are busy."
                            : temp_copy(error_text());
    if (may_stop) {
        glimpse_by_stops(&census->pending, clock_monotonic() + LONGEST_STOPPING, take_stop, census);
    }
    return finish(census, &form, cause);
}

struct profile *census_take(const pid_vector *roots, bool is_alone, bool may_stop) {
    struct census census = {.tasks.is_alone = is_alone};
    struct profile *profile =
        tasks_discover(&census.tasks, roots) && glimpse_check_access(&census.tasks)
            ? take(&census, may_stop)
            : NULL;
    free(census.pending.items);
    time_tally_free(&census.tally);
    tasks_free(&census.tasks);
    return profile;
}

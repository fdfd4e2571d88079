#include "cpu/recorder.h"

#include "base/clock.h"
#include "cpu/event_refusal.h"
#include "cpu/glimpse.h"
#include "cpu/rounds.h"
#include "cpu/time_slice.h"
#include "support/error.h"

#include <stdio.h>

#define LONGEST_STEP (20 * CLOCK_MILLISECOND)
/* This is the period of perf's own default. */
#define SHORTEST_PERIOD (CLOCK_SECOND / 4000)
/* A thread's first sample comes only after a whole period, so half a period of each thread goes
 * unseen. That is kept to about one part in this many of all the time. */
#define SEEN_FOR_EACH_UNSEEN 50
/* A script's first few commands are short in any program, and do not matter. */
#define FEW_THREADS 8

static void take_sample(void *context, const struct feed_sample *sample) {
    struct recording *recording = context;
    size_t row =
        time_tally_row_of_walk(&recording->tally, (struct tally_labels){sample->task->name},
                               sample->is_in_kernel ? FRAME_KERNEL : 0, sample->walk);
    time_tally_count(&recording->tally, row, (double)sample->period);
    recording->sampled += sample->period;
    if (sample->task->owed > 0) {
        time_tally_pool(&recording->tally, sample->task->name)->before_samples +=
            sample->task->owed;
        sample->task->owed = 0;
    }
}

static void set_method(struct recording *recording, enum recording_method method) {
    recording->method = method;
    recording->tasks.has_reports = method == METHOD_PERF;
    for (struct task_process *each = recording->tasks.processes; each; each = each->hh.next) {
        each->map.may_be_stale = method != METHOD_PERF;
    }
}

static void prepare(struct recording *recording, const struct recording_plan *plan) {
    *recording = (struct recording){*plan, .tasks.is_alone = plan->is_alone};
    recording->feed = (struct feed){&recording->tasks, take_sample, recording};
    recording->period = recording->shortest_period = recording_period(recording);
    uint64_t now = clock_monotonic();
    memcpy(recording->seed, &now, sizeof recording->seed);
    set_method(recording, plan->kind <= RECORD_WALL ? METHOD_PERF : METHOD_PROC);
}

static bool open_events(struct recording *recording) {
    const struct recording_plan *plan = &recording->plan;
    return events_open(&recording->feed.events, plan->event, plan->hz, plan->may_hasten);
}

/* The error is why perf events have failed. */
static bool fall_back(struct recording *recording) {
    events_close(&recording->feed.events);
    if (!recording->plan.may_stop || recording->plan.event != EVENT_CLOCK) {
        return false;
    }
    recording->refusal = memory_copy_text(error_text());
    set_method(recording, METHOD_STOPS);
    error_warn(
        "there are no perf events, so running threads will be stopped for a moment at each sample. That can cut a large read or write short.");
    return true;
}

static void start_clock(struct recording *recording) {
    recording->begun = recording->last_look = clock_monotonic();
    recording->next_look =
        recording->begun +
        (recording->plan.event == EVENT_CLOCK ? recording_period(recording) / 2 : LONGEST_STEP);
    recording->begun_on_calendar = clock_calendar();
    recording->machine_at_start = stolen_time_read();
}

bool recorder_open(struct recording *recording, const struct recording_plan *plan,
                   const pid_vector *roots) {
    prepare(recording, plan);
    struct tasks *tasks = &recording->tasks;
    if (!tasks_discover(tasks, roots)) {
        return false;
    }
    recording->pid = tasks->threads->process->map.pid;
    snprintf(recording->command, sizeof recording->command, "%s", tasks->threads->name);
    if (recording->method == METHOD_PERF &&
        !(open_events(recording) && feed_follow_all(&recording->feed)) && !fall_back(recording)) {
        return false;
    }
    if (recording_samples_by_looks(recording) && !glimpse_check_access(tasks)) {
        return recording->refusal && FAIL("%s Stopping it instead is not allowed either: %s",
                                          recording->refusal, error_text());
    }
    start_clock(recording);
    rounds_take_baseline(recording);
    return true;
}

bool recorder_open_for_child(struct recording *recording, const struct recording_plan *plan) {
    prepare(recording, plan);
    bool is_open = open_events(recording);
    int error = is_open ? events_follow_children(&recording->feed.events) : 0;
    is_open = is_open && (error == 0 || event_refusal_record(plan->event, error));
    is_open = is_open || fall_back(recording);
    start_clock(recording);
    return is_open;
}

void recorder_adopt(struct recording *recording, pid_t pid, const char *command) {
    recording->pid = pid;
    snprintf(recording->command, sizeof recording->command, "%s", command);
    tasks_rename(&recording->tasks, tasks_add(&recording->tasks, pid, pid), recording->command);
}

static void hasten(struct recording *recording) {
    uint64_t lives = recording->feed.short_lives;
    if (!recording->plan.may_hasten || lives <= FEW_THREADS) {
        return;
    }
    uint64_t wanted = 2 * recording->sampled / lives / SEEN_FOR_EACH_UNSEEN;
    uint64_t period = recording_period(recording);
    while (period > wanted && period / 2 >= SHORTEST_PERIOD) {
        period /= 2;
    }
    /* Each change starts an origin's period afresh, so it must not go to and fro. */
    if (period < recording->period || period > 2 * recording->period) {
        recording->period = period;
    }
    events_hasten(&recording->feed.events, recording->period);
    if (recording->period < recording->shortest_period) {
        recording->shortest_period = recording->period;
    }
}

bool recorder_step(struct recording *recording, uint64_t duration, struct pollfd wake) {
    /* By now a command has been started, so it keeps the slice that it would have had. */
    if (!recording->has_stepped && recording_samples_by_looks(recording)) {
        time_slice_shorten();
    }
    recording->has_stepped = true;
    uint64_t end =
        duration < UINT64_MAX - recording->begun ? recording->begun + duration : UINT64_MAX;
    uint64_t deadline = clock_monotonic() + LONGEST_STEP;
    deadline = recording->next_look < deadline ? recording->next_look : deadline;
    bool is_woken =
        rings_wait(&recording->feed.events.rings, end < deadline ? end : deadline, wake);
    feed_drain(&recording->feed);
    hasten(recording);
    uint64_t now = clock_monotonic();
    if (now >= recording->next_look && now < end && !is_woken) {
        rounds_make(recording, false);
    }
    temp_release();
    return !is_woken && now < end && recording->tasks.threads;
}

void recorder_stop(struct recording *recording) {
    struct feed *feed = &recording->feed;
    struct event_totals totals = events_stop(&feed->events);
    recording->machine_at_end = stolen_time_read();
    feed_drain(feed);
    recording->counted = totals.count;
    /* A ring tells of a loss only with its next record, which may never come. */
    feed->dropped = totals.dropped > feed->dropped ? totals.dropped : feed->dropped;
    rounds_make(recording, true);
    recording->ended = recording->last_look;
}

void recorder_close(struct recording *recording) {
    events_close(&recording->feed.events);
    time_tally_free(&recording->tally);
    tasks_free(&recording->tasks);
    free(recording->refusal);
}

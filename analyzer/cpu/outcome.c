#include "cpu/outcome.h"

#include "base/clock.h"
#include "cpu/balance.h"
#include "cpu/time_profile.h"
#include "model/time_schema.h"
#include "support/format.h"

#include <math.h>

/* What no sample stands for is worth a warning from this share on, unless chance can explain it. */
#define NOTABLE_SHARE 0.05
#define SURE_DEVIATIONS 3
/* Late looks are worth a warning from this share on, unless they are few. */
#define NOTABLE_LATE_SHARE 0.15
#define FEW_LATE_ROUNDS 10

static bool samples_kernel(const struct recording *recording) {
    return !recording->feed.events.attributes.exclude_kernel;
}

/* The scheduler's figures are the best, since perf events also count stolen time. But they miss a
 * process's time after our last look at it, unless we or a recorded parent wait for it. That shows
 * when the events have counted more than stolen time can explain. */
static struct usage usage_of(const struct recording *recording, const struct usage *reported) {
    struct usage usage = {tasks_times(&recording->tasks), recording->tasks.voluntary,
                          recording->tasks.involuntary};
    if (reported && cpu_times_sum(reported->times) >= cpu_times_sum(usage.times)) {
        usage = *reported;
    }
    /* The events' count includes descendants, whose samples may have been left out. */
    uint64_t counted = recording->plan.is_alone ? recording->sampled : recording->counted;
    uint64_t own =
        counted - stolen_time_in(counted, recording->machine_at_start, recording->machine_at_end);
    if (recording->plan.event == EVENT_CLOCK && recording->tasks.has_lost_process &&
        own > cpu_times_sum(usage.times) + stat_file_tick()) {
        usage.times.user = own - usage.times.kernel;
    }
    return usage;
}

static struct balance_rest balance_events(struct recording *recording,
                                          const struct cpu_times *times) {
    struct time_tally *tally = &recording->tally;
    double period = (double)recording_period(recording);
    bool is_clock = recording->plan.event == EVENT_CLOCK;
    double total = (double)(is_clock ? cpu_times_sum(*times) : recording->counted);
    bool is_by_stops = recording->method == METHOD_STOPS;
    if (is_by_stops) {
        balance_stops(tally, total);
    }
    if (is_clock && time_tally_total(tally) > total + (is_by_stops ? 0 : 2 * period)) {
        balance_scale(tally, total);
    }
    double kernel = is_clock && !samples_kernel(recording) ? (double)times->kernel : 0;
    return balance_add_rest(tally, total, kernel, period);
}

/* Returns the share that no sample stands for, if that is worth a warning, and otherwise 0. */
static double balance(struct recording *recording, const struct cpu_times *times) {
    double period = (double)recording_period(recording);
    struct balance_rest rest = {0};
    if (recording->plan.kind == RECORD_EVENTS) {
        rest = balance_events(recording, times);
    } else if (recording->plan.kind == RECORD_WALL) {
        rest = balance_wall(&recording->tally, samples_kernel(recording), period);
    }
    double chance = SURE_DEVIATIONS * (period + sqrt(rest.kernel * period));
    return rest.unsampled > fmax(NOTABLE_SHARE * rest.total, chance) ? rest.unsampled / rest.total
                                                                     : 0;
}

static struct time_profile_form form_of(const struct recording *recording) {
    static const struct {
        const char *type;
        uint32_t states;
    } kinds[] = {[RECORD_EVENTS] = {TIME_CPU},
                 [RECORD_WALL] = {TIME_WALL, TIME_PROFILE_ALL_STATES},
                 [RECORD_WAITS] = {TIME_DELAY, TIME_PROFILE_ALL_STATES},
                 [RECORD_LOCKS] = {TIME_DELAY, 1U << STATE_LOCK}};
    const struct recording_plan *plan = &recording->plan;
    return (struct time_profile_form){plan->event == EVENT_CLOCK
                                          ? (struct value_type){kinds[plan->kind].type, TIME_UNIT}
                                          : (struct value_type){plan->event->name, "count"},
                                      (int64_t)recording_period(recording),
                                      recording->begun_on_calendar,
                                      recording->ended - recording->begun,
                                      kinds[plan->kind].states,
                                      recording->pid,
                                      recording->command};
}

static void add_facts(struct profile *profile, const struct recording *recording,
                      const struct usage *usage, bool has_all_switches) {
    static const char *const methods[] = {SAMPLED_BY_PERF, SAMPLED_BY_STOPS, SAMPLED_BY_PROC};
    profile_add_comment(profile,
                        temp_format("#" FACT_SAMPLED_BY "=%s", methods[recording->method]));
    if (recording->plan.event == EVENT_CLOCK) {
        time_profile_add_fact(profile, FACT_HZ, recording->plan.hz);
    }
    if (recording->shortest_period < recording_period(recording)) {
        time_profile_add_fact(profile, FACT_MOST_HZ, CLOCK_SECOND / recording->shortest_period);
    }
    time_profile_add_fact(profile, FACT_USER_TIME, usage->times.user);
    time_profile_add_fact(profile, FACT_KERNEL_TIME, usage->times.kernel);
    time_profile_add_fact(profile, FACT_KERNEL_SAMPLED, samples_kernel(recording));
    time_profile_add_fact(profile, FACT_VOLUNTARY, usage->voluntary);
    time_profile_add_fact(profile, FACT_INVOLUNTARY, usage->involuntary);
    time_profile_add_fact(profile, FACT_SWITCHES_WHOLE, has_all_switches);
    time_profile_add_fact(profile, FACT_DROPPED, recording->feed.dropped);
}

static void warn_of_stops(struct profile *profile, const struct recording *recording) {
    double mean = (double)recording->stopped_time / fmax((double)recording->stops, 1);
    if (recording->stops > 0) {
        time_profile_warn(profile, "sampled by stopping running threads, %lu times for %s each: %s",
                          recording->stops, format_seconds(mean / CLOCK_SECOND),
                          recording->refusal);
    } else {
        time_profile_warn(profile, "no running thread was sampled: %s", recording->refusal);
    }
    if (recording->failed_stops > recording->stops) {
        time_profile_warn(
            profile,
            "%lu stops failed. A debugger may be tracing the process, a seccomp filter may refuse ptrace, or the threads may wait long for a CPU.",
            recording->failed_stops);
    }
}

static void warn_of_late_looks(struct profile *profile, const struct recording *recording) {
    double late = (double)recording->late_rounds;
    if (late > fmax(NOTABLE_LATE_SHARE * (double)recording->rounds, FEW_LATE_ROUNDS)) {
        time_profile_warn(
            profile,
            "heapprof had to wait for a CPU in %s of its looks at the threads. Waits of a few milliseconds may therefore be off by half, whatever their intervals say.",
            format_share(late, (double)recording->rounds));
    }
}

static void warn_of_survivors(struct profile *profile, const struct tasks *tasks) {
    const struct task *task = tasks->threads;
    while (task && task->has_ended) {
        task = task->hh.next;
    }
    if (task) {
        time_profile_warn(
            profile,
            "the command has left process %d running, whose later time is not counted. heapprof cpu %d samples it.",
            task->process->map.pid, task->process->map.pid);
    }
}

/* Returns nothing where another warning gives the cause. */
static const char *cause_of_unsampled(const struct recording *recording) {
    if (recording->feed.dropped > 0 || recording->tasks.refused.count > 0 ||
        recording->failed_stops > recording->stops) {
        return "";
    }
    if (recording->method == METHOD_STOPS) {
        return ". Stops miss most threads and processes that run for only a few milliseconds.";
    }
    return recording->tasks.threads_seen > 1
               ? ". A thread's first sample comes only after a whole period, so short threads need a higher rate."
               : "";
}

static void add_warnings(struct profile *profile, const struct recording *recording,
                         double unsampled) {
    if (recording->method == METHOD_STOPS) {
        warn_of_stops(profile, recording);
    }
    if (recording->plan.kind != RECORD_EVENTS) {
        warn_of_late_looks(profile, recording);
    }
    if (recording->feed.dropped > 0) {
        time_profile_warn(profile,
                          "%lu samples were lost, because they came faster than they could be "
                          "read. A lower rate, or a higher ulimit -l, loses fewer.",
                          recording->feed.dropped);
    }
    if (unsampled > 0) {
        time_profile_warn(profile, "%s%s is under [unsampled]%s", format_share(unsampled, 1),
                          recording->plan.kind == RECORD_WALL ? " of the running time" : "",
                          cause_of_unsampled(recording));
    }
}

struct profile *outcome_profile(struct recording *recording, const struct usage *reported) {
    struct usage usage = usage_of(recording, reported);
    double unsampled = balance(recording, &usage.times);
    struct time_profile_form form = form_of(recording);
    struct profile *profile = time_profile_make(&recording->tally, &recording->tasks, &form);
    add_facts(profile, recording, &usage, reported || recording->tasks.threads_ended == 0);
    add_warnings(profile, recording, unsampled);
    if (reported) {
        warn_of_survivors(profile, &recording->tasks);
    }
    return profile;
}

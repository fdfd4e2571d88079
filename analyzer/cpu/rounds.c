#include "cpu/rounds.h"

#include "base/clock.h"
#include "base/system.h"
#include "cpu/glimpse.h"
#include "target/pause.h"

/* If the looks take no samples, they come this often. */
#define SLOW_PERIOD (200 * CLOCK_MILLISECOND)
/* With many threads the looks come less often, so that they take only one part in this many of a
 * CPU. The same goes for the search for new processes. */
#define REST_FOR_EACH_ROUND 8
#define REST_FOR_EACH_SEARCH 30

struct round {
    struct recording *recording;
    double elapsed; /* which each look stands for */
    uint64_t work;  /* the CPU time that they took */
};

void rounds_take_baseline(struct recording *recording) {
    struct tasks *tasks = &recording->tasks;
    for (struct task *task = tasks->threads; task; task = task->hh.next) {
        tasks_look_at(tasks, task, &(struct task_look){0});
    }
    tasks->voluntary = tasks->involuntary = 0;
    recording->earlier = recording->latest = tasks_times(tasks);
}

/* Returns how much of its time as a running thread it has lately had a CPU. */
static double share_on_cpu(struct task *task) {
    char text[128] = "";
    char *next = text;
    system_read_text(temp_format("/proc/%d/schedstat", task->id), text, sizeof text);
    uint64_t ran = strtoull(next, &next, 10);
    uint64_t was_ready = strtoull(next, &next, 10);
    double share = ran > task->ran ? (double)(ran - task->ran) /
                                         (double)(ran - task->ran + was_ready - task->was_ready)
                                   : 1;
    task->ran = ran;
    task->was_ready = was_ready;
    return share;
}

static void sample_by_stop(const struct round *round, struct task *task) {
    struct recording *recording = round->recording;
    struct walk walk;
    uint64_t length = glimpse_by_stop(task, &walk);
    if (length == 0) {
        recording->failed_stops++;
        return;
    }
    recording->stops++;
    recording->stopped_time += length;
    size_t row =
        time_tally_row_of_walk(&recording->tally, (struct tally_labels){task->name}, 0, &walk);
    time_tally_count(&recording->tally, row,
                     round->elapsed *
                         (recording->plan.kind == RECORD_WALL ? 1 : share_on_cpu(task)));
}

/* Returns whether the thread is running instead. */
static bool sample_waiting(const struct round *round, struct task *task) {
    struct time_tally *tally = &round->recording->tally;
    if (task->row != 0) {
        time_tally_count(tally, task->row - 1, round->elapsed);
        return false;
    }
    struct walk walk;
    struct tally_labels labels = {task->name};
    enum glimpse glimpse = glimpse_waiting(task, &labels.state, &walk);
    /* A torn stack is believed only if it has been seen whole. */
    if (glimpse == GLIMPSE_TORN && !time_tally_has_walk(tally, labels, &walk)) {
        walk.depth = walk.depth > 0;
        walk.end = WALK_LOST;
        labels.state = labels.state == STATE_FUTEX ? STATE_SLEEP : labels.state;
    }
    if (glimpse == GLIMPSE_WAITING || glimpse == GLIMPSE_TORN) {
        size_t row = time_tally_row_of_walk(tally, labels, 0, &walk);
        time_tally_count(tally, row, round->elapsed);
        task->row = glimpse == GLIMPSE_WAITING ? row + 1 : 0;
    }
    return glimpse == GLIMPSE_RUNNING;
}

static void look_at(const struct round *round, struct task *task) {
    struct recording *recording = round->recording;
    struct task_look look;
    if (!tasks_look_at(&recording->tasks, task, &look)) {
        /* Its last samples may still be in a ring, so it stays for one more round. */
        if (task->has_ended || recording->method != METHOD_PERF) {
            tasks_remove(&recording->tasks, task);
        } else {
            task->has_ended = true;
        }
        return;
    }
    bool is_running =
        recording->plan.kind == RECORD_EVENTS ? look.is_running : sample_waiting(round, task);
    struct tally_pool *pool = time_tally_pool(&recording->tally, task->name);
    pool->running += is_running ? round->elapsed : 0;
    pool->used.user += look.used.user;
    pool->used.kernel += look.used.kernel;
    if (is_running && recording->method == METHOD_STOPS) {
        sample_by_stop(round, task);
    }
}

static bool look_at_all(void *context) {
    struct round *round = context;
    uint64_t begun = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (struct task *task = round->recording->tasks.threads, *next; task; task = next) {
        next = task->hh.next;
        look_at(round, task);
    }
    round->work = clock_read(CLOCK_THREAD_CPUTIME_ID) - begun;
    return true;
}

static void discover(struct recording *recording) {
    uint64_t begun = clock_monotonic();
    if (begun < recording->next_search) {
        tasks_discover_threads(&recording->tasks);
        return;
    }
    tasks_discover(&recording->tasks, &(pid_vector){0});
    recording->next_search = begun + (clock_monotonic() - begun) * REST_FOR_EACH_SEARCH;
}

static void look_as_tracer(struct round *round) {
    pthread_mutex_t *lock = round->recording->plan.stop_lock;
    if (lock) {
        pthread_mutex_lock(lock);
    }
    pause_run_tracer(look_at_all, round);
    if (lock) {
        pthread_mutex_unlock(lock);
    }
}

void rounds_make(struct recording *recording) {
    if (recording->method != METHOD_PERF) {
        discover(recording);
    }
    uint64_t now = clock_monotonic();
    struct round round = {recording, (double)(now - recording->last_look)};
    recording->last_look = now;
    if (recording->method == METHOD_STOPS) {
        look_as_tracer(&round);
    } else {
        look_at_all(&round);
    }
    struct cpu_times times = tasks_times(&recording->tasks);
    if (times.user + times.kernel > recording->latest.user + recording->latest.kernel) {
        recording->latest = times;
    }
    bool takes_samples = recording->plan.kind != RECORD_EVENTS || recording->method != METHOD_PERF;
    uint64_t rest = takes_samples ? recording_period(recording) : SLOW_PERIOD;
    rest = rest > round.work * REST_FOR_EACH_ROUND ? rest : round.work * REST_FOR_EACH_ROUND;
    /* At even steps, the looks could keep time with the program's own timer. */
    recording->next_look = now + (uint64_t)((double)rest * (0.5 + erand48(recording->seed)));
}

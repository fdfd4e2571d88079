#include "cpu/rounds.h"

#include "base/clock.h"
#include "base/system.h"
#include "cpu/glimpse.h"

/* If the looks take no samples, they come this often. */
#define SLOW_PERIOD (200 * CLOCK_MILLISECOND)
/* With many threads the looks come less often, so that they take only one part in this many of a
 * CPU. The same goes for the search for new processes. */
#define REST_FOR_EACH_ROUND 8
#define REST_FOR_EACH_SEARCH 30
/* Threads that have not been stopped by then wait for another round. */
#define LONGEST_STOPPING (50 * CLOCK_MILLISECOND)
/* A thread with this many times its own time in the kernel is not stopped. Its stack would say
 * little, and the stop would be likely to cut a read or a write short. */
#define MOSTLY_IN_KERNEL 9
/* A round that has waited this long for a CPU may have got it because of what the program did. */
#define LONGEST_PUNCTUAL_DELAY (CLOCK_MILLISECOND / 2)

struct round {
    struct recording *recording;
    double elapsed; /* which each look stands for */
    task_vector to_stop;
};

/* Returns how much of `elapsed` a running thread has had a CPU, by the scheduler's recent figures.
 * A new process may be found late, and then all its time so far counts. */
static double time_on_cpu(struct task *task, double elapsed) {
    char text[128] = "";
    char *next = text;
    system_read_text(temp_format("/proc/%d/schedstat", task->id), text, sizeof text);
    bool is_new = task->ran == 0;
    uint64_t ran = strtoull(next, &next, 10) - task->ran;
    uint64_t was_ready = strtoull(next, &next, 10) - task->was_ready;
    bool awaits_first_turn = *text && strtoull(next, NULL, 10) == 0;
    if (awaits_first_turn) {
        return 0;
    }
    task->ran += ran;
    task->was_ready += was_ready;
    double time = (int64_t)ran > 0 ? elapsed * (double)ran / (double)(ran + was_ready) : elapsed;
    /* A wait for a CPU is told only once it is over, so the share can seem larger than it was. */
    return (int64_t)ran > 0 && (is_new || (double)ran < time) ? (double)ran : time;
}

void rounds_take_baseline(struct recording *recording) {
    struct tasks *tasks = &recording->tasks;
    for (struct task *task = tasks->threads; task; task = task->hh.next) {
        tasks_look_at(tasks, task, &(struct task_look){0});
        time_on_cpu(task, 0);
    }
    tasks->voluntary = tasks->involuntary = 0;
    tasks_start_times(tasks);
}

static void count_owed(struct recording *recording, struct task *task, size_t row) {
    time_tally_count(&recording->tally, row, task->owed);
    task->owed = 0;
}

static void take_stop(void *context, const struct glimpse_stop *stop) {
    struct recording *recording = context;
    recording->stops++;
    recording->stopped_time += stop->length;
    count_owed(recording, stop->task,
               time_tally_row_of_walk(&recording->tally, (struct tally_labels){stop->task->name},
                                      stop->is_in_call ? FRAME_KERNEL : 0, stop->walk));
}

static void plan_stop(struct round *round, struct task *task) {
    struct recording *recording = round->recording;
    if (task->owed == 0) {
        return;
    }
    if (task->usage.times.kernel > MOSTLY_IN_KERNEL * task->usage.times.user) {
        count_owed(recording, task,
                   time_tally_row_of_marker(&recording->tally, (struct tally_labels){task->name},
                                            FRAME_KERNEL));
    } else if (tasks_may_read(&recording->tasks, task->process->map.pid)) {
        VECTOR_PUSH(round->to_stop, task);
    }
}

static int most_owed_first(const void *one, const void *other) {
    return COMPARE((*(struct task *const *)other)->owed, (*(struct task *const *)one)->owed);
}

static void make_stops(struct round *round) {
    struct recording *recording = round->recording;
    pthread_mutex_t *lock = recording->plan.stop_lock;
    VECTOR_SORT(round->to_stop, most_owed_first);
    if (lock) {
        pthread_mutex_lock(lock);
    }
    recording->failed_stops += glimpse_by_stops(
        &round->to_stop, clock_monotonic() + LONGEST_STOPPING, take_stop, recording);
    if (lock) {
        pthread_mutex_unlock(lock);
    }
}

/* Returns whether the thread is running instead. */
static bool sample_waiting(const struct round *round, struct task *task, bool was_running) {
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
    if (glimpse == GLIMPSE_FAILED && !was_running &&
        !tasks_may_read(&round->recording->tasks, task->process->map.pid)) {
        labels.state = STATE_SLEEP;
        time_tally_count(tally, time_tally_row_of_marker(tally, labels, FRAME_UNSAMPLED),
                         round->elapsed);
    }
    return glimpse == GLIMPSE_RUNNING || (glimpse == GLIMPSE_FAILED && was_running);
}

/* Its last samples may still be in a ring, so it stays for one more round. */
static void note_end(struct recording *recording, struct task *task) {
    if (task->has_ended || recording->method != METHOD_PERF) {
        tasks_retire(&recording->tasks, task);
    } else {
        task->has_ended = true;
    }
}

/* Returns what a look at a running thread stands for. Perf's samples of CPU time need no looks. */
static double weight_of_running(const struct round *round, struct task *task) {
    const struct recording *recording = round->recording;
    if (recording->plan.kind == RECORD_WALL) {
        return round->elapsed;
    }
    return recording->method == METHOD_STOPS ? time_on_cpu(task, round->elapsed) : 0;
}

/* Returns false if the thread has ended. */
static bool look_at(struct round *round, struct task *task) {
    struct recording *recording = round->recording;
    struct task_look look;
    if (!tasks_look_at(&recording->tasks, task, &look)) {
        return false;
    }
    /* The search for new processes comes seldom on a machine that has many. */
    if (look.has_run && recording->method != METHOD_PERF && !recording->plan.is_alone) {
        tasks_discover_children(&recording->tasks, task);
    }
    /* The kernel reports an end, and drops the events, when a thread starts a setuid program. */
    if (task->has_ended) {
        tasks_may_read(&recording->tasks, task->process->map.pid);
    }
    bool is_running = recording->plan.kind == RECORD_EVENTS
                          ? look.is_running
                          : sample_waiting(round, task, look.is_running);
    struct tally_pool *pool = time_tally_pool(&recording->tally, task->name);
    pool->running += is_running ? round->elapsed : 0;
    task->owed += is_running ? weight_of_running(round, task) : 0;
    pool->used.user += look.used.user;
    pool->used.kernel += look.used.kernel;
    if (is_running && recording->method == METHOD_STOPS) {
        plan_stop(round, task);
    }
    return true;
}

/* Returns the CPU time that it took. */
static uint64_t look_at_all(struct round *round) {
    uint64_t begun = clock_read(CLOCK_THREAD_CPUTIME_ID);
    tasks_read_times(&round->recording->tasks);
    for (struct task *task = round->recording->tasks.threads, *next; task; task = next) {
        bool is_alive = look_at(round, task);
        next = task->hh.next;
        if (!is_alive) {
            note_end(round->recording, task);
        }
    }
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - begun;
}

static void discover(struct recording *recording) {
    uint64_t now = clock_monotonic();
    if (now < recording->next_search) {
        tasks_discover_threads(&recording->tasks);
        return;
    }
    uint64_t begun = clock_read(CLOCK_THREAD_CPUTIME_ID);
    tasks_discover(&recording->tasks, &(pid_vector){0});
    recording->next_search =
        now + (clock_read(CLOCK_THREAD_CPUTIME_ID) - begun) * REST_FOR_EACH_SEARCH;
}

/* Our own work since the last round does not count as a delay. */
static void note_delay(struct recording *recording) {
    uint64_t work = clock_read(CLOCK_THREAD_CPUTIME_ID) - recording->own_time_after_round;
    recording->rounds++;
    recording->late_rounds +=
        clock_monotonic() > recording->next_look + work + LONGEST_PUNCTUAL_DELAY;
}

void rounds_make(struct recording *recording, bool is_last) {
    if (recording->method != METHOD_PERF) {
        discover(recording);
    }
    uint64_t now = clock_monotonic();
    struct round round = {recording, (double)(now - recording->last_look)};
    recording->last_look = now;
    uint64_t work = look_at_all(&round);
    if (!is_last) {
        note_delay(recording);
        make_stops(&round);
    }
    recording->own_time_after_round = clock_read(CLOCK_THREAD_CPUTIME_ID);
    free(round.to_stop.items);
    uint64_t rest =
        recording_samples_by_looks(recording) ? recording_period(recording) : SLOW_PERIOD;
    rest = rest > work * REST_FOR_EACH_ROUND ? rest : work * REST_FOR_EACH_ROUND;
    /* At even steps, the looks could keep time with the program's own timer. */
    recording->next_look = now + (uint64_t)((double)rest * (0.5 + erand48(recording->seed)));
}

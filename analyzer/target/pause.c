#include "target/pause.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/error.h"
#include "support/format.h"
#include "support/temp.h"
#include "target/proc.h"
#include "target/refusal.h"
#include "target/registers.h"
#include "target/status_file.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The threads that have stopped wait for the last one, so it gets this long at most. */
#define LONGEST_WAIT (2 * CLOCK_SECOND)
/* A cgroup that has used up its processor time runs again within half of this. */
#define IMPATIENT_WAIT (200 * CLOCK_MILLISECOND)
/* A thread that is let go before it has stopped may see EINTR, so it gets this long at least. */
#define SHORTEST_WAIT (10 * CLOCK_MILLISECOND)
#define POLL_INTERVAL (CLOCK_MILLISECOND / 50)
/* Most steps from one system call to the next are over sooner than the shortest sleep. */
#define LONGEST_SPIN (CLOCK_MILLISECOND / 10)
/* A thread that is ending or in an exec can refuse for a moment, or make the process seem gone. */
#define REFUSED_ROUNDS 5
#define NUDGE SIGURG
#define NUDGE_INTERVAL (20 * CLOCK_MILLISECOND)
#define WORKER_STACK ((size_t)1 << 20)

struct worker {
    pause_job *job;
    void *context;
    pthread_t thread;
    pid_t id;
    sem_t is_done;
    char *error; /* NULL if the job succeeded */
};

static void *work(void *argument) {
    struct worker *worker = argument;
    worker->id = (pid_t)syscall(SYS_gettid);
    worker->error = worker->job(worker->context) ? NULL : memory_copy_text(error_text());
    temp_release();
    sem_post(&worker->is_done);
    return NULL;
}

static bool start_worker(struct worker *worker) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    sem_init(&worker->is_done, 0, 0);
    int error = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    return error == 0 || FAIL("heapprof cannot start a thread: %s.", strerror(error));
}

static bool is_done_by(struct worker *worker, uint64_t deadline) {
    struct timespec time = clock_timespec(deadline);
    return TEMP_FAILURE_RETRY(sem_clockwait(&worker->is_done, CLOCK_MONOTONIC, &time)) == 0;
}

static bool finish_worker(struct worker *worker) {
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->is_done);
    bool succeeded = !worker->error || FAIL("%s", worker->error);
    free(worker->error);
    return succeeded;
}

/* PTRACE_SEIZE waits for an exec to finish, and the exec waits for us to reap the threads that it
 * has killed. The kernel restarts the call after any signal, so the handler has to jump out. */
static sigjmp_buf out_of_seize;
static _Thread_local volatile sig_atomic_t is_seizing;

static void on_nudge(int number) {
    (void)number;
    if (is_seizing) {
        siglongjmp(out_of_seize, 1);
    }
}

/* Returns an errno. After EINTR the thread may have been seized or not. */
static int seize(pid_t thread) {
    if (sigsetjmp(out_of_seize, false)) {
        is_seizing = false;
        return EINTR;
    }
    is_seizing = true;
    long result = ptrace(PTRACE_SEIZE, thread, 0L, (long)PTRACE_O_TRACESYSGOOD);
    is_seizing = false;
    return result == 0 ? 0 : errno;
}

bool pause_run_tracer(pause_job *job, void *context) {
    /* If Ctrl-Z stopped us now, the process would stay paused. */
    sigset_t mask;
    sigset_t old_mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    sigaddset(&mask, SIGTSTP);
    sigaddset(&mask, SIGTTIN);
    sigaddset(&mask, SIGTTOU);
    sigdelset(&mask, NUDGE);
    pthread_sigmask(SIG_SETMASK, &mask, &old_mask);
    struct sigaction action = {.sa_handler = on_nudge, .sa_flags = SA_RESTART | SA_NODEFER};
    struct sigaction old_action;
    sigaction(NUDGE, &action, &old_action);

    struct worker tracer = {job, context};
    bool succeeded = start_worker(&tracer);
    if (succeeded) {
        while (!is_done_by(&tracer, clock_monotonic() + NUDGE_INTERVAL)) {
            pthread_kill(tracer.thread, NUDGE);
        }
        succeeded = finish_worker(&tracer);
        /* A thread can be joined a little before the kernel frees what it traced. */
        while (syscall(SYS_tgkill, getpid(), tracer.id, 0) == 0) {
            system_sleep(POLL_INTERVAL);
        }
    }
    sigaction(NUDGE, &old_action, NULL);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return succeeded;
}

bool pause_is_in_time(const struct pause *pause) {
    return clock_monotonic() < pause->deadline ||
           FAIL("the pause reached the %s of --max-pause, so it was let go. Allow a longer one.",
                format_seconds((double)pause->longest / CLOCK_SECOND));
}

bool pause_work(struct pause *pause, pause_job *job, void *context) {
    struct worker worker = {job, context};
    if (!start_worker(&worker)) {
        return false;
    }
    if (!is_done_by(&worker, pause->deadline)) {
        pause_end(pause);
    }
    bool succeeded = finish_worker(&worker);
    return pause_is_in_time(pause) && succeeded;
}

enum { RUNNING = 0, ENDED = -1 };

/* Returns a stop or one of those two. A wait without WNOWAIT would take a signal that is being
 * delivered out of the thread, and only we could put it back. */
static int look_at(pid_t thread) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
        return ENDED;
    }
    return info.si_pid == 0 ? RUNNING : info.si_code == CLD_TRAPPED ? info.si_status : ENDED;
}

int pause_await_stop(pid_t thread, uint64_t deadline) {
    int stop;
    uint64_t start = clock_monotonic();
    for (uint64_t now;
         (stop = look_at(thread)) == RUNNING && (now = clock_monotonic()) < deadline;) {
        if (now - start < LONGEST_SPIN) {
            sched_yield();
        } else {
            system_sleep(POLL_INTERVAL);
        }
    }
    return stop == ENDED ? 0 : stop;
}

/* One pass over the process's threads. Each pass asks the kernel afresh, since threads come and go,
 * and one that calls exec even changes its id. */
struct round {
    paused_vector stopped;
    pid_t straggler; /* a thread that has yet to stop or to vanish, or 0 */
    pid_t refuser;   /* one that could not be seized, or 0 */
    int error;       /* why not */
    bool has_zombie_leader;
};

static int compare_ids(const void *one, const void *other) {
    return COMPARE(((const struct paused_thread *)one)->id,
                   ((const struct paused_thread *)other)->id);
}

static bool is_dead(pid_t thread) {
    struct status_file status;
    return !status_file_read_live(&status, thread);
}

static void note_stop(const struct pause *pause, struct round *round, struct paused_thread thread) {
    bool is_new =
        pause->threads.count == 0 ||
        !bsearch(&thread, pause->threads.items, pause->threads.count, sizeof thread, compare_ids);
    /* In a process that was stopped already, the EINTR is not our doing. */
    if (is_new && (thread.stop == PAUSE_INTERRUPTED || thread.stop >> 8 == 0)) {
        registers_restart_call(thread.id);
    }
    VECTOR_PUSH(round->stopped, thread);
}

static void visit(const struct pause *pause, struct round *round, pid_t thread) {
    int stop = look_at(thread);
    if (stop > 0) {
        note_stop(pause, round, (struct paused_thread){thread, stop});
        return;
    }
    if (stop == ENDED && thread != pause->pid) {
        waitid(P_PID, (id_t)thread, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
    }
    int error = 0;
    if (ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) != 0) {
        error = seize(thread);
        ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
    }
    if (thread == pause->pid && is_dead(thread)) {
        round->has_zombie_leader = true;
        return;
    }
    round->straggler = thread;
    if (error != 0 && error != EINTR && !is_dead(thread)) {
        round->refuser = thread;
        round->error = error;
    }
}

static struct round make_round(const struct pause *pause) {
    struct round round = {0};
    pid_vector threads = proc_threads(pause->pid);
    FOR_EACH (thread, threads) {
        visit(pause, &round, *thread);
    }
    free(threads.items);
    VECTOR_SORT(round.stopped, compare_ids);
    return round;
}

static bool explain_refusal(const struct round *round) {
    struct status_file status;
    struct proc_status tracer;
    status_file_read(&status, round->refuser);
    pid_t tracer_id = (pid_t)status_file_number(&status, "TracerPid");
    if (proc_read_status(tracer_id, &tracer)) {
        return FAIL("%s (pid %d) is tracing it, and a process can have only one tracer. "
                    "Try again when that has let go.",
                    temp_printable(tracer.command), tracer_id);
    }
    refusal_record(round->refuser, round->error);
    return false;
}

static bool explain_straggler(pid_t thread) {
    struct status_file status;
    status_file_read(&status, thread);
    return FAIL("its thread %d did not stop, so it was let go. %sTry again.", thread,
                *status_file_field(&status, "State") == 'D'
                    ? "That thread is frozen, or waits for a device or for a child of vfork. "
                    : "");
}

bool pause_begin(struct pause *pause) {
    pause->start = clock_monotonic();
    pause->deadline = pause->longest != 0 && pause->longest < INT64_MAX - pause->start
                          ? pause->start + pause->longest
                          : INT64_MAX;
    uint64_t last_stop = pause->start;
    for (int refusals = 0, endings = 0;;) {
        uint64_t waited = clock_monotonic() - pause->start;
        struct round round = make_round(pause);
        last_stop = round.stopped.count > pause->threads.count ? clock_monotonic() : last_stop;
        free(pause->threads.items);
        pause->threads = round.stopped;
        struct status_file status;
        bool seems_ended = !status_file_read(&status, pause->pid) || status_file_has_ended(&status);
        endings = seems_ended ? endings + 1 : 0;
        if (endings == REFUSED_ROUNDS) {
            return FAIL("it ended as it was being paused.");
        }
        /* The count shows a thread that was started after the list was read. */
        if (!round.straggler && round.stopped.count > 0 &&
            round.stopped.count + round.has_zombie_leader ==
                status_file_number(&status, "Threads")) {
            return true;
        }
        refusals = round.refuser ? refusals + 1 : 0;
        if (refusals == REFUSED_ROUNDS) {
            return explain_refusal(&round);
        }
        if (waited > SHORTEST_WAIT && !pause_is_in_time(pause)) {
            return false;
        }
        if (waited > LONGEST_WAIT ||
            (pause->is_impatient && pause->start + waited > last_stop + IMPATIENT_WAIT)) {
            pause->has_straggler = true;
            return explain_straggler(round.straggler ? round.straggler : pause->pid);
        }
        system_sleep(waited < SHORTEST_WAIT ? POLL_INTERVAL : CLOCK_MILLISECOND);
    }
}

bool pause_begin_with(struct pause *pause, pid_t thread) {
    pause->start = clock_monotonic();
    int stop = seize(thread) == 0 && ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) == 0
                   ? pause_await_stop(thread, pause->start + IMPATIENT_WAIT)
                   : 0;
    if (stop != 0) {
        struct round round = {0};
        note_stop(pause, &round, (struct paused_thread){thread, stop});
        pause->threads = round.stopped;
    }
    return stop != 0;
}

void pause_release(struct paused_thread thread) {
    long signal = thread.stop < NSIG ? thread.stop : 0;
    ptrace(PTRACE_DETACH, thread.id, 0L, signal);
}

void pause_end(struct pause *pause) {
    FOR_EACH (thread, pause->threads) {
        pause_release(*thread);
    }
    free(pause->threads.items);
    pause->threads = (paused_vector){0};
    pause->length = pause->length ? pause->length : clock_monotonic() - pause->start;
}

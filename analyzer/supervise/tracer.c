/* A process is offered once all its threads have come to their ends, since only then is its memory
 * still. Holding the last one is not enough: a thread that is leaving by itself as the process ends
 * may never stop for us. So the thread that ends the process is held until the others are gone. */
#include "supervise/tracer.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/error.h"
#include "target/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED_EVENTS                                                                              \
    (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |         \
     PTRACE_O_TRACEEXIT)
/* With this, waiting sees all that is traced and none of our other children. */
#define ONLY_TRACED ((int)__WCLONE)
/* After this many events, the signals that were sent to us get their turn. */
#define EVENTS_AT_A_TIME 64
#define TICK (100 * CLOCK_MILLISECOND)
/* The other threads may be waiting for the held one, in an exec or a core dump. */
#define LONGEST_WAIT_FOR_THREADS (2 * CLOCK_SECOND)
/* Time in which we hold a process counts only against the second of these. */
#define STRAGGLERS_TIME (2 * CLOCK_SECOND)
#define STRAGGLERS_LONGEST_TIME (60 * CLOCK_SECOND)

struct traced_thread {
    pid_t id, pid;
    bool has_ended;
};

bool tracer_open(struct tracer *tracer) {
    *tracer = (struct tracer){.go_ahead = {-1, -1}, .lock = PTHREAD_MUTEX_INITIALIZER};
    return pipe2(tracer->go_ahead, O_CLOEXEC) == 0 ||
           FAIL("cannot prepare to trace the program: %s", strerror(errno));
}

void tracer_close(struct tracer *tracer) {
    system_close(tracer->go_ahead[0]);
    system_close(tracer->go_ahead[1]);
    FOR_EACH (process, tracer->processes) {
        free(process->threads.items);
    }
    free(tracer->threads.items);
    free(tracer->processes.items);
    free(tracer->missed.items);
    free(tracer->offers.items);
    free(tracer->returned.items);
}

static void resume(pid_t thread, int signal) {
    ptrace(PTRACE_CONT, thread, 0, (long)signal);
}

/* `code` is a stop's signal, with its event above that. Returns whether the process has stopped. */
static bool pass_on(pid_t thread, int code) {
    bool is_group_stop = code >> 8 == PTRACE_EVENT_STOP && (code & 0xff) != SIGTRAP;
    if (is_group_stop) {
        ptrace(PTRACE_LISTEN, thread, 0, 0);
    } else {
        resume(thread, code >> 8 ? 0 : code);
    }
    return is_group_stop;
}

bool tracer_await(const struct tracer *tracer) {
    close(tracer->go_ahead[1]);
    return read(tracer->go_ahead[0], &(char){0}, 1) == 1;
}

bool tracer_begin(struct tracer *tracer, pid_t child) {
    tracer->program = child;
    bool is_traced = ptrace(PTRACE_SEIZE, child, 0, (long)PTRACE_O_TRACEEXEC) == 0 &&
                     write(tracer->go_ahead[1], "", 1) == 1;
    int error = errno;
    close(tracer->go_ahead[1]);
    tracer->go_ahead[1] = -1;
    if (!is_traced) {
        return FAIL("--leak-check must trace the program, which is forbidden here (%s). "
                    "The usual causes are a debugger or another leak check around this one, "
                    "a seccomp filter, and a kernel.yama.ptrace_scope above 1.",
                    strerror(error));
    }
    siginfo_t event;
    while (waitid(P_PID, (id_t)child, &event, WEXITED | WNOWAIT) == 0 &&
           event.si_code == CLD_TRAPPED && event.si_status >> 8 != PTRACE_EVENT_EXEC) {
        pass_on(child, event.si_status);
    }
    ptrace(PTRACE_SETOPTIONS, child, 0, (long)TRACED_EVENTS);
    return true;
}

static struct traced_thread *find_thread(const struct tracer *tracer, pid_t id) {
    FOR_EACH (thread, tracer->threads) {
        if (thread->id == id) {
            return thread;
        }
    }
    return NULL;
}

static struct traced_process *find_process(const struct tracer *tracer, pid_t pid) {
    FOR_EACH (process, tracer->processes) {
        if (process->pid == pid) {
            return process;
        }
    }
    return NULL;
}

static void take_name(struct traced_process *process, const struct status_file *status) {
    const char *name = status_file_field(status, "Name");
    snprintf(process->name, sizeof process->name, "%.*s", (int)strcspn(name, "\n"), name);
}

/* We hear of a new thread from itself and from its maker, in either order. By the time that its
 * maker tells us, it may have ended. */
static void note_thread(struct tracer *tracer, pid_t id, bool is_stopped) {
    if (find_thread(tracer, id)) {
        return;
    }
    struct status_file status;
    pid_t pid = status_file_read(&status, id) ? (pid_t)status_file_number(&status, "Tgid") : id;
    if (!is_stopped && (pid_t)status_file_number(&status, "TracerPid") != getpid()) {
        return;
    }
    VECTOR_PUSH(tracer->threads, {id, pid});
    if (!find_process(tracer, pid)) {
        struct traced_process process = {pid};
        take_name(&process, &status);
        VECTOR_PUSH(tracer->processes, process);
    }
}

static void forget_threads(struct tracer *tracer, pid_t pid) {
    size_t kept = 0;
    FOR_EACH (thread, tracer->threads) {
        if (thread->pid != pid) {
            tracer->threads.items[kept++] = *thread;
        }
    }
    tracer->threads.count = kept;
}

static bool has_running_threads(const struct tracer *tracer, pid_t pid) {
    FOR_EACH (thread, tracer->threads) {
        if (thread->pid == pid && !thread->has_ended) {
            return true;
        }
    }
    return false;
}

static void let_go(struct traced_process *process) {
    if (process->held) {
        resume(process->held, 0);
    }
    process->held = 0;
}

static void offer_if_still(struct tracer *tracer, struct traced_process *process) {
    if (!process->held || process->is_offered || !tracer->has_offer ||
        has_running_threads(tracer, process->pid)) {
        return;
    }
    process->is_offered = true;
    tracer->offered_count++;
    pthread_mutex_lock(&tracer->lock);
    VECTOR_PUSH(tracer->offers, *process);
    pthread_mutex_unlock(&tracer->lock);
    process->threads = (thread_vector){0};
    sem_post(tracer->has_offer);
}

static unsigned long message_of(pid_t thread) {
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, thread, 0, &message);
    return message;
}

static void on_exit_stop(struct tracer *tracer, struct traced_thread *thread) {
    struct traced_process *process = find_process(tracer, thread->pid);
    struct thread_registers registers;
    thread->has_ended = true;
    if (tracer->has_offer && !process->is_offered && registers_read(thread->id, &registers)) {
        bool is_last = !has_running_threads(tracer, process->pid);
        bool ends_process =
            registers.system_call == SYS_exit_group || WIFSIGNALED((int)message_of(thread->id));
        if (registers.system_call != SYS_exit || (is_last && !process->held)) {
            VECTOR_PUSH(process->threads, registers);
        }
        if (!process->held && (is_last || ends_process)) {
            process->held = thread->id;
            process->held_since = clock_monotonic();
        }
    }
    if (process->held != thread->id) {
        resume(thread->id, 0);
    }
    offer_if_still(tracer, process);
}

/* Whichever thread made the exec has the process's id now, and is its only one. */
static void on_exec(struct tracer *tracer, pid_t pid) {
    struct traced_process *process = find_process(tracer, pid);
    free(process->threads.items);
    *process = (struct traced_process){pid, .has_own_program = true};
    struct status_file status;
    status_file_read(&status, pid);
    take_name(process, &status);
    forget_threads(tracer, pid);
    VECTOR_PUSH(tracer->threads, {pid, pid});
}

/* The death of a process's first thread is told last. */
static void on_death(struct tracer *tracer, pid_t id) {
    struct traced_thread *thread = find_thread(tracer, id);
    struct traced_process *process = find_process(tracer, thread ? thread->pid : id);
    if (thread) {
        *thread = tracer->threads.items[--tracer->threads.count];
    }
    if (process && process->pid != id) {
        process->held = process->held == id ? 0 : process->held;
        offer_if_still(tracer, process);
    } else if (process) {
        free(process->threads.items);
        process->threads = (thread_vector){0};
        if (!process->is_offered) {
            VECTOR_PUSH(tracer->missed, *process);
        }
        forget_threads(tracer, id);
        *process = tracer->processes.items[--tracer->processes.count];
    }
}

/* Returns whether this is news of the program. */
static bool on_stop(struct tracer *tracer, pid_t id, int code, int *status) {
    int event = code >> 8;
    note_thread(tracer, id, true);
    struct traced_thread *thread = find_thread(tracer, id);
    pid_t pid = thread->pid;
    if (event == PTRACE_EVENT_EXIT) {
        on_exit_stop(tracer, thread);
        return false;
    }
    if (event == PTRACE_EVENT_EXEC) {
        on_exec(tracer, pid);
    } else if (event != 0 && event != PTRACE_EVENT_STOP) {
        note_thread(tracer, (pid_t)message_of(id), false);
    }
    bool has_stopped = pass_on(id, code);
    bool is_news = event == PTRACE_EVENT_STOP && pid == tracer->program;
    if (is_news) {
        *status = has_stopped ? W_STOPCODE(code & 0xff) : __W_CONTINUED;
    }
    return is_news;
}

static void let_go_of_the_returned(struct tracer *tracer) {
    pthread_mutex_lock(&tracer->lock);
    FOR_EACH (pid, tracer->returned) {
        struct traced_process *process = find_process(tracer, *pid);
        if (process && process->is_offered) {
            let_go(process);
        }
    }
    tracer->offered_count -= tracer->returned.count;
    tracer->returned.count = 0;
    pthread_mutex_unlock(&tracer->lock);
}

/* If a process's first thread has slipped past its stop, nothing tells us while others remain. */
static void look_after_the_held(struct tracer *tracer) {
    FOR_EACH (process, tracer->processes) {
        if (!process->held || process->is_offered) {
            continue;
        }
        struct traced_thread *first = find_thread(tracer, process->pid);
        struct status_file status;
        if (first && !first->has_ended && status_file_read(&status, process->pid)) {
            first->has_ended = *status_file_field(&status, "State") == 'Z';
            offer_if_still(tracer, process);
        }
        if (!process->is_offered &&
            clock_monotonic() - process->held_since > LONGEST_WAIT_FOR_THREADS) {
            let_go(process);
        }
    }
}

bool tracer_poll(struct tracer *tracer, int *status) {
    let_go_of_the_returned(tracer);
    for (int i = 0; i < EVENTS_AT_A_TIME; i++) {
        /* A signal that we have only looked at is still delivered if we are killed. */
        siginfo_t event = {0};
        if (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | ONLY_TRACED) != 0 ||
            event.si_pid == 0) {
            look_after_the_held(tracer);
            return false;
        }
        pid_t id = event.si_pid;
        bool is_stop = event.si_code == CLD_TRAPPED;
        int taken = W_STOPCODE(event.si_status);
        if ((!is_stop || event.si_status >> 8 != 0) &&
            waitpid(id, &taken, WNOHANG | ONLY_TRACED) != id) {
            continue;
        }
        if (!WIFSTOPPED(taken)) {
            on_death(tracer, id);
        }
        if (!WIFSTOPPED(taken) && id == tracer->program) {
            *status = taken;
            return true;
        }
        if (WIFSTOPPED(taken) && on_stop(tracer, id, taken >> 8, status)) {
            return true;
        }
    }
    kill(getpid(), SIGCHLD);
    return false;
}

int tracer_wait_for_signal(const sigset_t *signals, siginfo_t *details) {
    struct timespec tick = clock_timespec(TICK);
    return sigtimedwait(signals, details, &tick);
}

/* Returns false if a signal has asked us to end. */
static bool wait_and_poll(struct tracer *tracer) {
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++) {
        sigaddset(&signals, awaited[i]);
    }
    int signal = tracer_wait_for_signal(&signals, NULL);
    while (tracer_poll(tracer, &(int){0})) {
    }
    return signal < 0 || signal == SIGCHLD;
}

void tracer_wait_for_the_rest(struct tracer *tracer) {
    uint64_t begun = clock_monotonic();
    uint64_t waited = 0;
    kill(getpid(), SIGCHLD);
    for (bool may_wait = true; may_wait && tracer->processes.count > 0;) {
        uint64_t before = clock_monotonic();
        bool is_holding = tracer->offered_count > 0;
        may_wait = wait_and_poll(tracer);
        waited += is_holding ? 0 : clock_monotonic() - before;
        may_wait &= waited < STRAGGLERS_TIME && clock_monotonic() - begun < STRAGGLERS_LONGEST_TIME;
    }
    tracer->has_offer = NULL;
    while (tracer->offered_count > 0) {
        wait_and_poll(tracer);
    }
}

bool tracer_take(struct tracer *tracer, struct traced_process *process) {
    pthread_mutex_lock(&tracer->lock);
    traced_process_vector *offers = &tracer->offers;
    bool has_one = offers->count > 0;
    if (has_one) {
        *process = offers->items[0];
        memmove(offers->items, offers->items + 1, --offers->count * sizeof *process);
    }
    pthread_mutex_unlock(&tracer->lock);
    return has_one;
}

void tracer_give_back(struct tracer *tracer, pid_t pid) {
    pthread_mutex_lock(&tracer->lock);
    VECTOR_PUSH(tracer->returned, pid);
    pthread_mutex_unlock(&tracer->lock);
    kill(getpid(), SIGCHLD);
}

#include "cpu/glimpse.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/error.h"
#include "target/pause.h"
#include "target/refusal.h"
#include "target/status_file.h"

#include <errno.h>

#define LONGEST_LINE 256

/* Returns the length, or a negative errno. */
static ssize_t read_call(pid_t thread, char line[LONGEST_LINE]) {
    return system_read_text(temp_format("/proc/%d/syscall", thread), line, LONGEST_LINE);
}

/* The line has the call's number, its arguments unless that is -1, the stack pointer and the
 * address. */
static enum thread_state parse_call(char *line, struct cpu_state *registers) {
    uint64_t arguments[THREAD_STATE_ARGUMENTS] = {0};
    int64_t call = strtoll(line, &line, 10);
    for (size_t i = 0; call >= 0 && i < THREAD_STATE_ARGUMENTS; i++) {
        arguments[i] = strtoull(line, &line, 16);
    }
    cpu_state_set(registers, CPU_SP, strtoull(line, &line, 16));
    cpu_state_set(registers, CPU_IP, strtoull(line, &line, 16));
    return thread_state_of_call(call, arguments);
}

static char letter_of_state(pid_t thread) {
    struct status_file status;
    status_file_read(&status, thread);
    return *status_file_field(&status, "State");
}

static bool is_still_at(pid_t thread, const struct cpu_state *registers) {
    char line[LONGEST_LINE];
    struct cpu_state now = {0};
    return read_call(thread, line) > 0 && *line != 'r' &&
           (parse_call(line, &now), memcmp(&now, registers, sizeof now) == 0);
}

static bool walk_steadily(const struct task *task, const struct cpu_state *registers,
                          struct walk *walk) {
    code_map_refresh(tasks_map(task));
    struct stack_view stack;
    stack_view_open(&stack, task->id);
    walk_stack(walk, tasks_map(task), *registers, &stack);
    stack_view_close(&stack);
    return is_still_at(task->id, registers);
}

enum glimpse glimpse_waiting(const struct task *task, enum thread_state *state, struct walk *walk) {
    char line[LONGEST_LINE];
    if (read_call(task->id, line) <= 0) {
        return GLIMPSE_FAILED;
    }
    if (*line == 'r') {
        return GLIMPSE_RUNNING;
    }
    struct cpu_state registers = {0};
    *state = parse_call(line, &registers);
    char letter = letter_of_state(task->id);
    *state = letter == 'T' || letter == 't' ? STATE_SLEEP : *state;
    if (registers.values[CPU_SP] == 0) {
        return GLIMPSE_FAILED;
    }
    return walk_steadily(task, &registers, walk) ? GLIMPSE_WAITING : GLIMPSE_TORN;
}

bool glimpse_check_access(const struct tasks *tasks) {
    const struct task *refuser = NULL;
    int error = 0;
    for (const struct task *task = tasks->threads; task; task = task->hh.next) {
        char line[LONGEST_LINE];
        ssize_t size = read_call(task->id, line);
        if (size > 0) {
            return true;
        }
        if (size == -EACCES || size == -EPERM) {
            refuser = task;
            error = (int)-size;
        }
    }
    if (refuser) {
        refusal_record(refuser->id, error);
    }
    return !refuser || FAIL_IN(temp_format("process %d", refuser->process->map.pid));
}

struct stopping {
    const task_vector *tasks;
    uint64_t deadline;
    void (*take)(void *context, const struct glimpse_stop *stop);
    void *context;
    size_t next, failures;
};

static bool stop_one(const struct stopping *stopping, struct task *task) {
    struct code_map *map = tasks_map(task);
    code_map_refresh(map);
    struct pause pause = {map->pid};
    if (!pause_begin_with(&pause, task->id)) {
        return false;
    }
    uint64_t stopped = clock_monotonic();
    struct walk walk;
    bool is_in_call = walk_stopped_thread(&walk, map, task->id);
    pause_end(&pause);
    stopping->take(stopping->context,
                   &(struct glimpse_stop){task, &walk, is_in_call, clock_monotonic() - stopped});
    return true;
}

static bool has_more(const struct stopping *stopping) {
    return stopping->next < stopping->tasks->count && clock_monotonic() < stopping->deadline;
}

/* A thread that has not stopped in time will do so later, and goes free only as its tracer ends. So
 * the tracer ends at once. */
static bool stop_until_failure(void *context) {
    struct stopping *stopping = context;
    while (has_more(stopping)) {
        struct task *task = stopping->tasks->items[stopping->next++];
        if (letter_of_state(task->id) == 'R' && !stop_one(stopping, task)) {
            stopping->failures++;
            break;
        }
    }
    return true;
}

size_t glimpse_by_stops(const task_vector *tasks, uint64_t deadline,
                        void (*take)(void *context, const struct glimpse_stop *stop),
                        void *context) {
    struct stopping stopping = {tasks, deadline, take, context};
    while (has_more(&stopping) && pause_run_tracer(stop_until_failure, &stopping)) {
    }
    return stopping.failures;
}

#include "cpu/glimpse.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/error.h"
#include "target/pause.h"
#include "target/refusal.h"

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

static bool is_still_at(pid_t thread, const struct cpu_state *registers) {
    char line[LONGEST_LINE];
    struct cpu_state now = {0};
    return read_call(thread, line) > 0 && *line != 'r' &&
           (parse_call(line, &now), memcmp(&now, registers, sizeof now) == 0);
}

static bool walk_steadily(const struct task *task, const struct cpu_state *registers,
                          struct walk *walk) {
    struct stack_view stack;
    stack_view_open(&stack, task->id);
    walk_stack(walk, &task->process->map, *registers, &stack);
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

uint64_t glimpse_by_stop(const struct task *task, struct walk *walk) {
    struct pause pause = {task->process->map.pid};
    if (!pause_begin_with(&pause, task->id)) {
        return 0;
    }
    uint64_t stopped = clock_monotonic();
    walk_stopped_thread(walk, &task->process->map, task->id);
    pause_end(&pause);
    return clock_monotonic() - stopped + 1;
}

#include "cpu/tasks.h"

#include "base/clock.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/refusal.h"
#include "target/status_file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct task *tasks_find(const struct tasks *tasks, pid_t id) {
    struct task *task;
    HASH_FIND_INT(tasks->threads, &id, task);
    return task;
}

struct task_process *tasks_find_process(const struct tasks *tasks, pid_t pid) {
    struct task_process *process;
    HASH_FIND_INT(tasks->processes, &pid, process);
    return process;
}

struct task *tasks_add(struct tasks *tasks, pid_t pid, pid_t id) {
    struct task *task = tasks_find(tasks, id);
    if (task && task->process->map.pid == pid) {
        return task;
    }
    if (task) {
        tasks_remove(tasks, task);
    }
    struct task_process *process = tasks_find_process(tasks, pid);
    if (!process) {
        process = NEW(struct task_process, 1);
        process->map = (struct code_map){&tasks->files, pid, !tasks->has_reports};
        HASH_ADD_INT(tasks->processes, map.pid, process);
        tasks->processes_seen++;
    }
    task = NEW(struct task, 1);
    *task = (struct task){id, process, EMPTY_STRING};
    HASH_ADD_INT(tasks->threads, id, task);
    process->thread_count++;
    tasks->threads_seen++;
    return task;
}

void tasks_rename(struct tasks *tasks, struct task *task, const char *name) {
    const char *own = string_pool_add(&tasks->names, name);
    task->row = own == task->name ? task->row : 0;
    task->name = own;
}

void tasks_remove(struct tasks *tasks, struct task *task) {
    struct task_process *process = task->process;
    HASH_DEL(tasks->threads, task);
    free(task);
    tasks->threads_ended++;
    if (--process->thread_count == 0) {
        HASH_DEL(tasks->processes, process);
        code_map_clear(&process->map);
        free(process);
    }
}

void tasks_free(struct tasks *tasks) {
    for (struct task *task = tasks->threads, *next; task; task = next) {
        next = task->hh.next;
        tasks_remove(tasks, task);
    }
    code_map_free_files(&tasks->files);
    string_pool_free(&tasks->names);
    keyed_free(&tasks->refused);
}

static bool is_live(const struct status_file *status) {
    return !strchr("ZX", *status_file_field(status, "State"));
}

/* A first thread that has ended stays listed until the others have. */
static void add_threads_of(struct tasks *tasks, pid_t pid) {
    pid_vector threads = proc_threads(pid);
    FOR_EACH (id, threads) {
        struct status_file status;
        struct stat_file facts;
        if (!tasks_find(tasks, *id) && status_file_read(&status, *id) && is_live(&status) &&
            stat_file_read(&facts, pid, *id)) {
            struct task *task = tasks_add(tasks, pid, *id);
            tasks_rename(tasks, task, facts.name);
            if (task->process->thread_count == 1) {
                code_map_read(&task->process->map);
            }
        }
    }
    free(threads.items);
}

static pid_vector known_processes(const struct tasks *tasks) {
    pid_vector pids = {0};
    for (const struct task_process *each = tasks->processes; each; each = each->hh.next) {
        VECTOR_PUSH(pids, each->map.pid);
    }
    return pids;
}

void tasks_discover_threads(struct tasks *tasks) {
    pid_vector pids = known_processes(tasks);
    FOR_EACH (pid, pids) {
        add_threads_of(tasks, *pid);
    }
    free(pids.items);
}

/* Returns 0 or an errno. */
static int check_access(pid_t pid) {
    FILE *maps = fopen(temp_format("/proc/%d/maps", pid), "re");
    return maps ? (fclose(maps), 0) : errno;
}

bool tasks_discover(struct tasks *tasks, const pid_vector *roots) {
    pid_vector pids = known_processes(tasks);
    FOR_EACH (root, *roots) {
        VECTOR_PUSH(pids, *root);
    }
    if (!tasks->is_alone) {
        proc_add_descendants(&pids);
    }
    FOR_EACH (pid, pids) {
        int error = tasks_find_process(tasks, *pid) ? 0 : check_access(*pid);
        if (error == EACCES || error == EPERM) {
            keyed_add(&tasks->refused, pid, sizeof *pid);
        } else if (error == 0 && *pid != getpid()) {
            add_threads_of(tasks, *pid);
        }
    }
    free(pids.items);
    int error = roots->count == 1 ? check_access(roots->items[0]) : 0;
    if (roots->count != 1 || (tasks->threads && error == 0)) {
        return tasks->threads || FAIL("the processes have ended.");
    }
    refusal_record(roots->items[0], error ? error : ESRCH);
    return FAIL_IN(temp_format("process %d", roots->items[0]));
}

static uint64_t rise(uint64_t *last, uint64_t now) {
    uint64_t change = now > *last ? now - *last : 0;
    *last = now;
    return change;
}

bool tasks_look_at(struct tasks *tasks, struct task *task, struct task_look *look) {
    struct status_file status;
    if (!status_file_read(&status, task->id) || !is_live(&status) ||
        (pid_t)status_file_number(&status, "Tgid") != task->process->map.pid) {
        return false;
    }
    struct usage *usage = &task->usage;
    uint64_t voluntary =
        rise(&usage->voluntary, status_file_number(&status, "voluntary_ctxt_switches"));
    uint64_t involuntary =
        rise(&usage->involuntary, status_file_number(&status, "nonvoluntary_ctxt_switches"));
    tasks->voluntary += voluntary;
    tasks->involuntary += involuntary;
    *look = (struct task_look){*status_file_field(&status, "State") == 'R'};
    look->has_run = look->is_running || voluntary + involuntary > 0;
    struct stat_file facts;
    if (look->has_run && stat_file_read(&facts, task->process->map.pid, task->id)) {
        look->used = (struct cpu_times){rise(&usage->times.user, facts.own.user),
                                        rise(&usage->times.kernel, facts.own.kernel)};
        const char *name = task->name;
        tasks_rename(tasks, task, facts.name);
        /* A new name may mean an exec, and the new program may have the old one's addresses. */
        if (name != task->name && !tasks->has_reports) {
            code_map_read(&task->process->map);
        }
    }
    task->row = look->has_run ? 0 : task->row;
    return true;
}

struct cpu_times tasks_times(const struct tasks *tasks) {
    struct cpu_times sum = {0};
    for (const struct task_process *each = tasks->processes; each; each = each->hh.next) {
        struct stat_file facts;
        clockid_t clock;
        if (stat_file_read(&facts, each->map.pid, 0)) {
            /* The file rounds down to 10 ms, and the clock does not. */
            uint64_t exact =
                clock_getcpuclockid(each->map.pid, &clock) == 0 ? clock_read(clock) : 0;
            facts.own.user = exact > facts.own.kernel ? exact - facts.own.kernel : facts.own.user;
            sum.user += facts.own.user + (tasks->is_alone ? 0 : facts.children.user);
            sum.kernel += facts.own.kernel + (tasks->is_alone ? 0 : facts.children.kernel);
        }
    }
    return sum;
}

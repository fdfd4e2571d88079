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

struct code_map *tasks_map(const struct task *task) {
    task->process->map.thread = task->id;
    return &task->process->map;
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

/* The process is gone, and its parent may be told of all its time. */
static void settle(struct tasks *tasks, struct task_process *process) {
    tasks->known.user += process->own.user + process->children.user;
    tasks->known.kernel += process->own.kernel + process->children.kernel;
    process->own = process->children = (struct cpu_times){0};
    tasks->has_lost_process = true;
}

void tasks_remove(struct tasks *tasks, struct task *task) {
    struct task_process *process = task->process;
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot follow the links of uthash. */
    HASH_DEL(tasks->threads, task);
    free(task);
    tasks->threads_ended++;
    if (--process->thread_count == 0) {
        HASH_DEL(tasks->processes, process);
        /* NOLINTEND(clang-analyzer-unix.Malloc) */
        settle(tasks, process);
        code_map_clear(&process->map);
        free(process);
    }
}

void tasks_retire(struct tasks *tasks, struct task *task) {
    struct status_file status;
    if (task->process->thread_count > 1 || !status_file_read(&status, task->process->map.pid) ||
        status_file_has_ended(&status)) {
        tasks_remove(tasks, task);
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

/* A first thread that has ended stays listed until the others have. */
static void add_threads_of(struct tasks *tasks, pid_t pid) {
    pid_vector threads = proc_threads(pid);
    FOR_EACH (id, threads) {
        struct status_file status;
        struct stat_file facts;
        if (!tasks_find(tasks, *id) && status_file_read_live(&status, *id) &&
            stat_file_read(&facts, pid, *id)) {
            struct task *task = tasks_add(tasks, pid, *id);
            tasks_rename(tasks, task, facts.name);
            if (task->process->thread_count == 1) {
                code_map_read(tasks_map(task));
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

bool tasks_may_read(struct tasks *tasks, pid_t pid) {
    int error = check_access(pid);
    if (error == EACCES || error == EPERM) {
        keyed_add(&tasks->refused, &pid, sizeof pid);
    }
    return error == 0;
}

void tasks_discover_children(struct tasks *tasks, const struct task *task) {
    pid_vector children = proc_children(task->process->map.pid, task->id);
    FOR_EACH (child, children) {
        if (*child != getpid() && !tasks_find_process(tasks, *child) &&
            tasks_may_read(tasks, *child)) {
            add_threads_of(tasks, *child);
        }
    }
    free(children.items);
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
        if (*pid != getpid() && (tasks_find_process(tasks, *pid) || tasks_may_read(tasks, *pid))) {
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
    if (!status_file_read_live(&status, task->id) ||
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
            code_map_read(tasks_map(task));
        }
    }
    task->row = look->has_run ? 0 : task->row;
    return true;
}

static void read_times(struct tasks *tasks, struct task_process *process) {
    struct stat_file facts;
    clockid_t clock;
    if (!stat_file_read(&facts, process->map.pid, 0)) {
        settle(tasks, process);
        return;
    }
    /* The file rounds down to 10 ms, and the clock does not. */
    uint64_t exact = clock_getcpuclockid(process->map.pid, &clock) == 0 ? clock_read(clock) : 0;
    facts.own.user = exact > facts.own.kernel ? exact - facts.own.kernel : facts.own.user;
    /* So the user time can fall, which unsigned sums allow for. */
    tasks->used.user += facts.own.user - process->own.user;
    tasks->used.kernel += facts.own.kernel - process->own.kernel;
    process->own = facts.own;
    tasks->reaped.user += rise(&process->children.user, facts.children.user);
    tasks->reaped.kernel += rise(&process->children.kernel, facts.children.kernel);
}

void tasks_read_times(struct tasks *tasks) {
    for (struct task_process *each = tasks->processes; each; each = each->hh.next) {
        read_times(tasks, each);
    }
}

/* A child that has ended before we began may be waited for later. */
static void note_zombies(struct tasks *tasks, const struct task *task) {
    pid_vector children = proc_children(task->process->map.pid, task->id);
    FOR_EACH (child, children) {
        struct stat_file facts;
        if (!tasks_find_process(tasks, *child) && stat_file_read(&facts, *child, 0)) {
            settle(tasks, &(struct task_process){.own = facts.own, .children = facts.children});
        }
    }
    free(children.items);
}

void tasks_start_times(struct tasks *tasks) {
    tasks_read_times(tasks);
    tasks->used = tasks->reaped = tasks->known = (struct cpu_times){0};
    for (const struct task *task = tasks->threads; task; task = task->hh.next) {
        note_zombies(tasks, task);
    }
    tasks->has_lost_process = false;
}

static uint64_t sum_of(uint64_t used, uint64_t reaped, uint64_t known) {
    return ((int64_t)used > 0 ? used : 0) + (reaped > known ? reaped - known : 0);
}

struct cpu_times tasks_times(const struct tasks *tasks) {
    struct cpu_times reaped = tasks->is_alone ? (struct cpu_times){0} : tasks->reaped;
    return (struct cpu_times){sum_of(tasks->used.user, reaped.user, tasks->known.user),
                              sum_of(tasks->used.kernel, reaped.kernel, tasks->known.kernel)};
}

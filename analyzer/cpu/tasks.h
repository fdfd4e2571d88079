/* The processes and threads that are being sampled, and what the kernel has counted for them. */
#ifndef HEAPPROF_CPU_TASKS_H
#define HEAPPROF_CPU_TASKS_H

#include "stacks/code_map.h"
#include "support/string_pool.h"
#include "target/proc.h"
#include "target/stat_file.h"

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>

struct usage {
    struct cpu_times times;
    uint64_t voluntary, involuntary; /* context switches */
};

struct task_process {
    struct code_map map; /* has its pid */
    size_t thread_count;
    struct cpu_times own, children; /* at the last reading */
    UT_hash_handle hh;
};

struct task {
    pid_t id;
    struct task_process *process;
    const char *name;   /* in the pool of the tasks */
    struct usage usage; /* at the last look */
    bool has_ended;
    double owed;             /* running time that its next sample will stand for */
    size_t origin;           /* one more than the index of the event origin that samples it, or 0 */
    size_t row;              /* one more than the row of the tally in which it still waits, or 0 */
    uint64_t ran, was_ready; /* the scheduler's figures when it was last seen running */
    UT_hash_handle hh;
};

/* Set `is_alone`, and leave the rest zeroed. It must not move once it has a thread. */
struct tasks {
    bool is_alone;    /* descendants do not count */
    bool has_reports; /* the kernel tells us of new code */
    struct task *threads;
    struct task_process *processes;
    struct code_files files;
    struct string_pool names;
    uint64_t threads_seen, processes_seen, threads_ended;
    uint64_t voluntary, involuntary; /* the switches that the looks have seen */
    /* What the processes have used, what they were told of their children, and how much of that is
     * counted already or is from before. */
    struct cpu_times used, reaped, known;
    bool has_lost_process; /* whose time after the last reading only its parent may be told */
    struct keyed refused;  /* processes that we may not read */
};

/* Adds the threads of these processes, of the known ones and of their descendants. Returns false,
 * with an error, if there is none that we may read, or the only root is not one. */
bool tasks_discover(struct tasks *tasks, const pid_vector *roots);
/* These are much quicker. They add only the new threads of the known processes, and only the new
 * children of one thread. */
void tasks_discover_threads(struct tasks *tasks);
void tasks_discover_children(struct tasks *tasks, const struct task *task);

/* Returns whether we may read the process, and counts it among the refused if we may not. */
bool tasks_may_read(struct tasks *tasks, pid_t pid);
/* Returns the map of the thread's process, ready for a walk. */
struct code_map *tasks_map(const struct task *task);

struct task *tasks_find(const struct tasks *tasks, pid_t id);
struct task_process *tasks_find_process(const struct tasks *tasks, pid_t pid);
/* A new process has an empty map. */
struct task *tasks_add(struct tasks *tasks, pid_t pid, pid_t id);
void tasks_rename(struct tasks *tasks, struct task *task, const char *name);
void tasks_remove(struct tasks *tasks, struct task *task);
/* Removes a thread that has ended, unless it is the last known one of a process that goes on. The
 * next may not be listed yet, or may be changing its id in an exec. */
void tasks_retire(struct tasks *tasks, struct task *task);
void tasks_free(struct tasks *tasks);

struct task_look {
    bool is_running; /* or ready to */
    bool has_run;    /* since the last look */
    struct cpu_times used;
};

/* Returns false if the thread has ended. */
bool tasks_look_at(struct tasks *tasks, struct task *task, struct task_look *look);
/* The second of these reads every process's time, and the first makes that count from now. The
 * third returns what they and their children have used up to the last reading. */
void tasks_start_times(struct tasks *tasks);
void tasks_read_times(struct tasks *tasks);
struct cpu_times tasks_times(const struct tasks *tasks);

#endif

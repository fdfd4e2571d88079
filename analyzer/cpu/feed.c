#include "cpu/feed.h"

#include "base/compiler.h"
#include "cpu/event_refusal.h"

#include <errno.h>
#include <sys/sysmacros.h>

/* Threads that keep starting others could otherwise outrun us for ever. */
#define MOST_ROUNDS 8

/* These are the layouts that perf_event_open(2) gives. */
struct task_record {
    uint32_t pid, parent_pid, thread, parent_thread;
};

struct name_record {
    uint32_t pid, thread;
    char name[];
};

struct code_record {
    uint32_t pid, thread;
    uint64_t start, size, file_offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct lost_record {
    uint64_t id, count;
};

static size_t number_of(const struct feed *feed, const struct event_origin *origin) {
    return (size_t)(origin - feed->events.origins.items) + 1;
}

static bool is_wanted(const struct feed *feed, uint32_t pid) {
    return (pid_t)pid > 0 &&
           (!feed->tasks->is_alone || tasks_find_process(feed->tasks, (pid_t)pid));
}

/* If the record of its start was dropped, /proc has to tell us of the thread. */
static struct task *task_for(struct feed *feed, const struct record_stamp *stamp) {
    bool is_known = tasks_find_process(feed->tasks, (pid_t)stamp->pid);
    struct task *task = tasks_add(feed->tasks, (pid_t)stamp->pid, (pid_t)stamp->thread);
    struct stat_file facts;
    if (!*task->name && stat_file_read(&facts, (pid_t)stamp->pid, task->id)) {
        tasks_rename(feed->tasks, task, facts.name);
    }
    if (!is_known) {
        code_map_read(tasks_map(task));
    }
    return task;
}

static void read_sample(struct feed *feed, const struct perf_event_header *record,
                        const struct record_stamp *stamp, const struct event_origin *origin) {
    static const int order[] = {CPU_PERF_ORDER};
    struct walk walk;
    struct feed_sample sample = {
        task_for(feed, stamp), &walk,
        (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER, origin->period};
    /* A thread that began as we opened events on its parent may have two sets of them. */
    sample.task->origin = sample.task->origin ? sample.task->origin : number_of(feed, origin);
    if (sample.task->origin != number_of(feed, origin)) {
        return;
    }
    const uint64_t *next = (const uint64_t *)(stamp + 1);
    if (feed->events.attributes.sample_type & PERF_SAMPLE_PERIOD) {
        /* An origin's own samples go on giving the period that it was opened with. */
        sample.period = sample.task->id == origin->thread ? origin->period : *next;
        next++;
    }
    walk.depth = 0;
    walk.end = WALK_LOST;
    if (*next++ != PERF_SAMPLE_REGS_ABI_NONE) {
        struct cpu_state state = cpu_state_of(next, order, COUNT_OF(order));
        next += COUNT_OF(order);
        uint64_t room = *next++;
        struct stack_view stack =
            stack_view_of_copy(state.values[CPU_SP], next, room ? next[room / sizeof *next] : 0);
        walk_stack(&walk, tasks_map(sample.task), state, &stack);
        walk.end = walk.end == WALK_CUT && stack.has_read_past_end && stack.size < room ? WALK_LOST
                                                                                        : walk.end;
    }
    feed->take(feed->context, &sample);
}

static void read_start(struct feed *feed, const struct task_record *start,
                       const struct record_stamp *stamp, struct event_origin *origin) {
    if (!is_wanted(feed, start->pid)) {
        return;
    }
    struct task *namesake = tasks_find(feed->tasks, (pid_t)start->thread);
    if (namesake && namesake->has_ended) {
        tasks_remove(feed->tasks, namesake);
    }
    const struct task *parent = task_for(feed, stamp);
    struct task *task = tasks_add(feed->tasks, (pid_t)start->pid, (pid_t)start->thread);
    if (task->origin == 0) {
        task->origin = number_of(feed, origin);
        task->name = parent->name;
        origin->has_descendants = true;
        if (task->process != parent->process) {
            code_map_copy(&task->process->map, &parent->process->map);
        }
    }
}

static void read_end(struct feed *feed, const struct task_record *end,
                     const struct event_origin *origin) {
    struct task *task = tasks_find(feed->tasks, (pid_t)end->thread);
    if (task && !task->has_ended) {
        task->has_ended = true;
        feed->short_lives += task->id != origin->thread;
    }
}

static void read_name(struct feed *feed, const struct name_record *named, bool is_exec) {
    struct task *task = tasks_add(feed->tasks, (pid_t)named->pid, (pid_t)named->thread);
    tasks_rename(feed->tasks, task, named->name);
    if (is_exec) {
        /* A thread that calls exec takes over the id of the first, which has just ended. */
        task->origin = task->has_ended ? 0 : task->origin;
        task->has_ended = false;
        code_map_clear(&task->process->map);
    }
}

static void read_code(struct feed *feed, const struct code_record *code,
                      const struct record_stamp *stamp) {
    code_map_add(&task_for(feed, stamp)->process->map,
                 &(struct map_entry){code->start, code->start + code->size, code->file_offset,
                                     makedev(code->major, code->minor), code->inode, code->path});
}

static void read_loss(struct feed *feed, const struct lost_record *lost) {
    feed->dropped += lost->count;
    for (struct task_process *each = feed->tasks->processes; each; each = each->hh.next) {
        each->map.may_be_stale = true;
    }
}

static void read_record(void *context, const struct perf_event_header *record,
                        const struct record_stamp *stamp) {
    struct feed *feed = context;
    const void *body = record + 1;
    struct event_origin *origin = events_origin(&feed->events, stamp->event_id);
    if (record->type == PERF_RECORD_LOST) {
        read_loss(feed, body);
    } else if (!origin || !is_wanted(feed, stamp->pid)) {
        return;
    } else if (record->type == PERF_RECORD_SAMPLE) {
        read_sample(feed, record, stamp, origin);
    } else if (record->type == PERF_RECORD_FORK) {
        read_start(feed, body, stamp, origin);
    } else if (record->type == PERF_RECORD_EXIT) {
        read_end(feed, body, origin);
    } else if (record->type == PERF_RECORD_COMM) {
        read_name(feed, body, record->misc & PERF_RECORD_MISC_COMM_EXEC);
    } else if (record->type == PERF_RECORD_MMAP2) {
        read_code(feed, body, stamp);
    }
}

void feed_drain(struct feed *feed) {
    rings_drain(&feed->events.rings, read_record, feed);
}

bool feed_follow(struct feed *feed, struct task *task) {
    if (task->origin != 0) {
        return true;
    }
    int error = events_follow(&feed->events, task->id);
    task->origin = feed->events.origins.count;
    if (error == EACCES || error == EPERM) {
        keyed_add(&feed->tasks->refused, &task->process->map.pid, sizeof(pid_t));
    }
    return error == 0 || error == ESRCH || error == EACCES || error == EPERM ||
           event_refusal_record(feed->events.kind, error);
}

bool feed_follow_all(struct feed *feed) {
    struct tasks *tasks = feed->tasks;
    size_t before = SIZE_MAX;
    for (int round = 0; round < MOST_ROUNDS && before != feed->events.origins.count; round++) {
        before = feed->events.origins.count;
        for (struct task *task = tasks->threads; task; task = task->hh.next) {
            if (!feed_follow(feed, task)) {
                return false;
            }
        }
        /* The kernel reports only the code that is loaded from here on. */
        for (struct task_process *each = tasks->processes; each; each = each->hh.next) {
            code_map_read(&each->map);
        }
        tasks_discover(tasks, &(pid_vector){0});
        feed_drain(feed);
    }
    return true;
}

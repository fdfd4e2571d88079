#include "supervise/roster.h"

#include "base/system.h"
#include "target/status_file.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

bool roster_open(struct roster *roster) {
    char self[16];
    pid_t pid;
    system_read_link("/proc/self", self, sizeof self);
    *roster = (struct roster){.can_use_proc = proc_parse_pid(self, &pid) && pid == getpid()};
    return reception_open(&roster->reception);
}

void roster_close(struct roster *roster) {
    roster_prune(roster, true);
    free(roster->processes.items);
    reception_close(&roster->reception);
}

static bool is_running(const struct roster *roster, struct enrolled *process) {
    pid_t pid = process->arrival.pid;
    if (kill(pid, 0) != 0 && errno == ESRCH) {
        return false;
    }
    struct proc_status status;
    if (roster->can_use_proc && proc_read_status(pid, &status)) {
        /* A process that is ending has no memory any more. */
        process->status = status.resident_bytes > 0 ? status : process->status;
        return true;
    }
    /* It is a zombie, unless /proc hides it from us or we are short of descriptors. */
    struct status_file file;
    return !roster->can_use_proc || !status_file_read(&file, pid) || !status_file_has_ended(&file);
}

static void take_arrivals(struct roster *roster) {
    arrival_vector arrivals;
    roster->is_behind = !reception_take(&roster->reception, &arrivals);
    FOR_EACH (arrival, arrivals) {
        VECTOR_PUSH(roster->processes, {*arrival});
    }
    free(arrivals.items);
}

static int by_pid_and_arrival(const void *one, const void *other) {
    const struct arrival *first = one;
    const struct arrival *second = other;
    return first->pid != second->pid ? COMPARE(first->pid, second->pid)
                                     : COMPARE(first->number, second->number);
}

void roster_update(struct roster *roster) {
    take_arrivals(roster);
    FOR_EACH (process, roster->processes) {
        process->fate = is_running(roster, process) ? FATE_RUNNING : FATE_ENDED;
    }
    /* A process that has ended may have started another program just before. */
    take_arrivals(roster);
    VECTOR_SORT(roster->processes, by_pid_and_arrival);
    for (size_t i = 1; i < roster->processes.count; i++) {
        struct enrolled *earlier = &roster->processes.items[i - 1];
        const struct arrival *later = &roster->processes.items[i].arrival;
        if (earlier->arrival.pid == later->pid) {
            earlier->fate = later->is_new_program ? FATE_REPLACED : FATE_ENDED;
        }
    }
}

void roster_prune(struct roster *roster, bool all) {
    size_t kept = 0;
    FOR_EACH (process, roster->processes) {
        if (all || process->fate != FATE_RUNNING) {
            reception_release(&roster->reception, &process->arrival);
        } else {
            roster->processes.items[kept++] = *process;
        }
    }
    roster->processes.count = kept;
}

#include "supervise/roster.h"

#include "base/clock.h"
#include "base/system.h"
#include "target/status_file.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* A fork that has failed is waited for as long as this. */
#define LONGEST_WAIT_FOR_CHILD (500 * CLOCK_MILLISECOND)
#define LARGEST_BACKLOG (UINT64_C(64) << 20)

bool roster_open(struct roster *roster) {
    char self[16];
    pid_t pid;
    system_read_link("/proc/self", self, sizeof self);
    *roster = (struct roster){.can_use_proc = proc_parse_pid(self, &pid) && pid == getpid()};
    return reception_open(&roster->reception);
}

void roster_close(struct roster *roster) {
    FOR_EACH (process, roster->processes) {
        reception_release(&roster->reception, &process->arrival);
    }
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
        if (status.resident_bytes > 0) {
            resident_notes_add(&process->notes, &process->arrival.source, &status.resident);
            process->status = status;
        }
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
        if (process->fate == FATE_RUNNING && !is_running(roster, process)) {
            process->fate = FATE_ENDED;
        }
    }
    /* A process that has ended may have started another program just before. */
    take_arrivals(roster);
    VECTOR_SORT(roster->processes, by_pid_and_arrival);
    for (size_t i = 1; i < roster->processes.count; i++) {
        struct enrolled *earlier = &roster->processes.items[i - 1];
        const struct arrival *later = &roster->processes.items[i].arrival;
        if (earlier->arrival.pid == later->pid && earlier->fate != FATE_REPLACED) {
            earlier->fate = later->is_new_program ? FATE_REPLACED : FATE_ENDED;
        }
    }
}

static bool expects_a_child(const struct roster *roster) {
    FOR_EACH (process, roster->processes) {
        if (ledger_source_word(&process->arrival.source,
                               offsetof(struct ledger_header, starting_children)) != 0) {
            return true;
        }
    }
    return false;
}

void roster_close_doors(struct roster *roster) {
    /* A program that makes itself a daemon ends at once after its fork, and so may its child. */
    reception_hold_back(&roster->reception, false);
    uint64_t deadline = clock_monotonic() + LONGEST_WAIT_FOR_CHILD;
    for (uint64_t seen = 0; clock_monotonic() < deadline; system_sleep(CLOCK_MILLISECOND)) {
        bool expects = expects_a_child(roster);
        take_arrivals(roster);
        if (!expects && roster->processes.count == seen) {
            break;
        }
        seen = roster->processes.count;
    }
    reception_stop(&roster->reception);
    roster_update(roster);
}

static uint64_t size_of_ledger(const struct enrolled *process) {
    return ledger_extent_size(0) + ledger_source_word(&process->arrival.source,
                                                      offsetof(struct ledger_header, file_growth));
}

bool roster_prune(struct roster *roster) {
    size_t kept = 0;
    uint64_t backlog = 0;
    uint64_t largest = 0;
    FOR_EACH (process, roster->processes) {
        if (process->is_collected) {
            reception_release(&roster->reception, &process->arrival);
            continue;
        }
        uint64_t size = process->fate == FATE_RUNNING ? 0 : size_of_ledger(process);
        backlog += size;
        largest = size > largest ? size : largest;
        roster->processes.items[kept++] = *process;
    }
    roster->processes.count = kept;
    /* One large process that ends must not hold up the one that takes its place. */
    reception_hold_back(&roster->reception, backlog - largest > LARGEST_BACKLOG);
    return backlog > 0;
}

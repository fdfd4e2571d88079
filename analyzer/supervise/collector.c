#include "supervise/collector.h"

#include "support/error.h"

#include <string.h>

#define SLICE (100 * CLOCK_MILLISECOND)

/* What a ledger's header tells. Most forked children take no sample, and need no more reading. */
struct glance {
    bool has_samples; /* or enough in mappings and threads to be worth a profile */
    bool has_exited;
    uint64_t unreached_children;
    char successor[sizeof((struct ledger_header *)0)->successor];
};

static struct glance glance_at(const struct enrolled *process) {
    struct ledger_header header = {0};
    ledger_source_fill(&process->arrival.source, &header,
                       offsetof(struct ledger_header, memory_cap), 0);
    struct glance glance = {header.latest_sample != 0 || header.losses[LEDGER_LOST_SAMPLES] != 0 ||
                                ledger_has_notable_mappings(&header),
                            header.exited != 0, header.unreached_children};
    memcpy(glance.successor, header.successor, sizeof glance.successor - 1);
    return glance;
}

static bool copy_ledger(const struct enrolled *process, bool with_blocks,
                        struct ledger_copy *copy) {
    if (!ledger_copy_from_shared(copy, process->arrival.source, with_blocks,
                                 process->fate == FATE_RUNNING)) {
        return FAIL("process %d: its ledger %s", process->arrival.pid, error_text());
    }
    const struct resident_reading *seen = &process->status.resident;
    if (copy->resident.known == 0 ||
        (!copy->summary.has_exited && seen->time > copy->resident.time)) {
        copy->resident = *seen;
    }
    return true;
}

/* A full disk fails every time, so only the first failure is printed. */
static void note_failure(struct omissions *omissions) {
    if (omissions->unwritten++ == 0) {
        error_warn("%s", error_text());
    }
}

static bool has_lost_something(const struct reader_summary *summary) {
    return summary->has_unfiled_part || summary->losses[LEDGER_LOST_SAMPLES] > 0 ||
           summary->losses[LEDGER_LOST_STACKS] > 0 || summary->losses[LEDGER_LOST_BLOCKS] > 0;
}

static void note_replaced(struct omissions *omissions, const struct ledger_copy *copy) {
    if (copy->totals.allocated_bytes > omissions->replaced_bytes) {
        omissions->replaced_bytes = copy->totals.allocated_bytes;
        snprintf(omissions->replaced, sizeof omissions->replaced, "%s",
                 copy->summary.identity.command);
    }
}

/* A program that ended in an exec gets no file, since nothing of it is live. What it allocated
 * still counts in the family, whose totals must not fall. */
static void collect_samples(struct collector *collector, const struct enrolled *process,
                            bool is_replaced, bool is_final) {
    struct archive *archive = &collector->archive;
    struct ledger_copy copy;
    if (!copy_ledger(process, !is_replaced, &copy)) {
        note_failure(&collector->omissions);
        return;
    }
    bool tells_family = is_final && collector->family;
    pid_t pid = copy.is_written && process->status.own_pid ? process->arrival.pid : 0;
    struct profile *profile = !is_replaced || tells_family
                                  ? capture_profile(&copy, DUMP_INTERVAL, pid, &archive->symbolizer)
                                  : NULL;
    if (is_replaced) {
        note_replaced(&collector->omissions, &copy);
    } else if (!profile || (!process->is_scanned && !archive_add(archive, &copy, profile))) {
        note_failure(&collector->omissions);
    } else {
        collector->omissions.incomplete += is_final && has_lost_something(&copy.summary);
    }
    if (tells_family) {
        family_add_ended(collector->family, &copy, profile);
    }
    profile_free(profile);
    ledger_copy_free(&copy);
}

static void collect_last_of(struct collector *collector, const struct enrolled *process) {
    struct omissions *omissions = &collector->omissions;
    struct glance glance = glance_at(process);
    /* A process that has exited was not replaced: its pid has been used again. */
    bool is_replaced = !glance.has_exited && (process->fate == FATE_REPLACED || *glance.successor);
    if (glance.has_samples && (!process->is_scanned || collector->family)) {
        collect_samples(collector, process, is_replaced, true);
    }
    omissions->unreached += glance.unreached_children;
    omissions->still_running += process->fate == FATE_RUNNING;
    /* While we are behind, the next program may be among those that wait. */
    if (is_replaced && process->fate == FATE_ENDED && !collector->roster.is_behind &&
        omissions->unprofiled++ == 0) {
        memcpy(omissions->first_unprofiled, glance.successor, sizeof glance.successor);
    }
}

static void collect_running(struct collector *collector, const struct enrolled *process) {
    struct glance glance = glance_at(process);
    if (glance.has_samples && !*glance.successor && !process->is_scanned) {
        collect_samples(collector, process, false, false);
    }
}

bool collector_collect(struct collector *collector, enum collect_scope scope) {
    capture_use_downloads(&collector->archive.symbolizer, &collector->archive.downloads_seen);
    uint64_t deadline = scope == COLLECT_SOME ? clock_monotonic() + SLICE : UINT64_MAX;
    FOR_EACH (process, collector->roster.processes) {
        if (process->fate != FATE_RUNNING || scope == COLLECT_LAST) {
            collect_last_of(collector, process);
            process->is_collected = true;
        } else if (scope == COLLECT_INTERVAL) {
            collect_running(collector, process);
        }
        /* A request may have temporary strings of its own. */
        if (scope != COLLECT_FOR_REQUEST) {
            temp_release();
        }
        if (process->is_collected && clock_monotonic() > deadline) {
            break;
        }
    }
    if (scope == COLLECT_INTERVAL && !archive_publish(&collector->archive)) {
        note_failure(&collector->omissions);
    }
    return roster_prune(&collector->roster);
}

void collector_keep_scan(struct collector *collector, pid_t pid, const struct ledger_copy *copy,
                         const struct profile *profile) {
    FOR_EACH (process, collector->roster.processes) {
        process->is_scanned |= process->arrival.pid == pid && process->fate == FATE_RUNNING;
    }
    struct ledger_copy last = *copy;
    last.is_written = false;
    if (!archive_add(&collector->archive, &last, profile)) {
        note_failure(&collector->omissions);
    }
}

/* Each ledger is either on the roster or in the family's sum of those that have ended. So an answer
 * counts every process once. */
static bool supply_members(void *supplier, bool with_blocks) {
    struct collector *collector = supplier;
    struct family *family = collector->family;
    roster_update(&collector->roster);
    collector_collect(collector, COLLECT_FOR_REQUEST);
    FOR_EACH (process, collector->roster.processes) {
        struct member member = {process->arrival.pid, .status = process->status};
        if (!copy_ledger(process, with_blocks, &member.copy)) {
            return false;
        }
        member_vector *members =
            *ledger_header(&member.copy.ledger)->successor ? &family->leaving : &family->members;
        VECTOR_PUSH(*members, member);
    }
    return true;
}

void collector_supply_family(struct collector *collector, struct family *family) {
    collector->family = family;
    family->supply = supply_members;
    family->supplier = collector;
}

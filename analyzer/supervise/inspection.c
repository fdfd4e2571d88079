#include "supervise/inspection.h"

#include "base/text.h"
#include "scan/scan.h"
#include "supervise/obstacle.h"
#include "support/error.h"
#include "target/bypass.h"
#include "target/proc_ledger.h"

#include <string.h>

/* Errors of other parts begin with the pid, which would keep equal causes apart. */
static const char *recorded_cause(void) {
    const char *rest = text_after_prefix(error_text(), "process ");
    return temp_copy(rest && strchr(rest, ' ') ? strchr(rest, ' ') + 1 : error_text());
}

/* Returns why the ledger does not know all that the process allocated, or NULL. */
static const char *find_gap_in_ledger(const struct still *still) {
    const uint64_t *losses = still->ledger.summary.losses;
    if (losses[LEDGER_LOST_SAMPLES] > 0 || losses[LEDGER_LOST_BLOCKS] > 0) {
        return "its ledger ran out of memory and lost blocks. Raise HEAPPROF_MAX_MEMORY.";
    }
    return bypass_explain_emptiness(still->pid, &still->ledger);
}

/* A child of vfork runs in its parent's memory, where it finds its parent's ledger. */
static bool has_no_blocks_of_its_own(pid_t pid) {
    struct proc_status status;
    struct ledger_copy copy = {0};
    bool has_none = proc_read_status(pid, &status) &&
                    proc_copy_ledger(pid, false, &copy) == PROC_COPIED &&
                    (copy.summary.identity.pid != (uint32_t)status.own_pid ||
                     (copy.summary.period == 1 && copy.totals.allocated_objects == 0 &&
                      copy.summary.losses[LEDGER_LOST_SAMPLES] == 0));
    ledger_copy_free(&copy);
    return has_none;
}

static const char *explain_walk(const struct heap_walk *walk) {
    return walk->coverage == HEAP_WHOLE
               ? NULL
               : temp_format("%s of its heap is unknown: %s.",
                             walk->coverage == HEAP_IN_PART ? "a part" : "the layout",
                             walk->trouble);
}

/* Returns why the check is not complete, or NULL. Leaks that it has found count in any case. */
static const char *scan(const struct traced_process *process, struct still *still,
                        struct collector *collector, struct leak_list *list) {
    struct symbolizer *symbolizer = &collector->archive.symbolizer;
    enum dump_reason reason = still->ledger.summary.has_exited ? DUMP_EXIT : DUMP_KILLED;
    struct scan_result whole = scan_still(still, reason, symbolizer);
    if (!whole.profile) {
        return recorded_cause();
    }
    const char *cause = explain_walk(&whole.walk);
    if (whole.walk.coverage != HEAP_UNKNOWN) {
        bool *suppressed = leak_list_suppressed_rows(list, whole.profile);
        struct profile *rest =
            suppressed ? scan_still_sparing(still, reason, symbolizer, suppressed).profile : NULL;
        cause = suppressed && !rest ? recorded_cause() : cause;
        if (rest || !suppressed) {
            leak_list_add_process(list, whole.profile, rest ? rest : whole.profile,
                                  !process->has_own_program);
        }
        profile_free(rest);
        free(suppressed);
    }
    collector_keep_scan(collector, process->pid, &still->ledger, whole.profile);
    profile_free(whole.profile);
    return cause;
}

/* Returns why the process could not be checked, or NULL. */
static const char *check(const struct traced_process *process, struct collector *collector,
                         struct leak_list *list) {
    const char *cause = obstacle_find(process->held);
    if (cause || (!process->has_own_program && has_no_blocks_of_its_own(process->pid))) {
        free(process->threads.items);
        return cause;
    }
    struct still still;
    if (!still_take_held(&still, process->held, process->threads,
                         &(struct still_limits){.working_memory = SCAN_WORKING_MEMORY})) {
        cause = recorded_cause();
    } else if (!still.has_library) {
        cause = obstacle_explain_absence(process->held);
    }
    if (cause) {
        cause = obstacle_has_ended_in_loader(process->held) ? NULL : cause;
    } else if (!(cause = find_gap_in_ledger(&still))) {
        cause = scan(process, &still, collector, list);
    }
    still_free(&still);
    return cause;
}

void inspection_run(const struct traced_process *process, struct collector *collector,
                    struct leak_list *list) {
    const char *cause = check(process, collector, list);
    if (cause) {
        leak_list_add_unchecked(list, process->name, process->pid, cause);
    } else {
        list->checked_count++;
    }
}

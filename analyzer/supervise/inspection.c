#include "supervise/inspection.h"

#include "base/text.h"
#include "scan/scan.h"
#include "support/error.h"
#include "target/bypass.h"
#include "target/link_map.h"

#include <elf.h>
#include <string.h>

#define PRIVILEGED                                                                                 \
    "it is setuid, setgid or has capabilities from setcap, so the loader ignores LD_PRELOAD. "     \
    "Run a copy of it, which has none of those."
#define SANITIZED "it is built with a sanitizer, which has an allocator of its own. Build it without."

/* Errors of other parts begin with the pid, which would keep equal causes apart. */
static const char *recorded_cause(void) {
    const char *rest = text_after_prefix(error_text(), "process ");
    return temp_copy(rest && strchr(rest, ' ') ? strchr(rest, ' ') + 1 : error_text());
}

static bool has_region_named(const struct still *still, const char *prefix) {
    FOR_EACH (region, still->regions) {
        if (text_after_prefix(text_base_name(region->path), prefix)) {
            return true;
        }
    }
    return false;
}

static bool was_told_to_preload(pid_t held) {
    byte_vector variables = {0};
    file_read(temp_format("/proc/%d/environ", held), &variables);
    VECTOR_PUSH(variables, 0);
    bool was_told = false;
    const char *text = (const char *)variables.items;
    for (size_t next = 0; next < variables.count; next += strlen(text + next) + 1) {
        was_told |=
            text_after_prefix(text + next, "LD_PRELOAD=") && strstr(text + next, "libheapprof");
    }
    free(variables.items);
    return was_told;
}

/* Returns NULL if the process ended in the loader, before it could allocate. */
static const char *explain_absence(const struct still *still) {
    if (link_map_auxiliary_value(still->pid, AT_BASE) == 0 && !has_region_named(still, "ld-")) {
        return "it is linked statically, so it loads no libraries. Link it dynamically.";
    }
    if (!was_told_to_preload(still->pid)) {
        return "it was started without heapprof's library in LD_PRELOAD. "
               "Have its parent pass that variable on.";
    }
    return has_region_named(still, "libc.") || has_region_named(still, "libc-")
               ? "the loader could not preload heapprof's library into it. "
                 "It must be a 64-bit program that can read that file."
               : NULL;
}

/* Returns why the ledger does not know all that the process allocated, or NULL. */
static const char *find_gap_in_ledger(const struct still *still) {
    const uint64_t *losses = still->ledger.summary.losses;
    if (has_region_named(still, "libasan.") || has_region_named(still, "libtsan.") ||
        has_region_named(still, "liblsan.")) {
        return SANITIZED;
    }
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
                     (copy.totals.allocated_objects == 0 &&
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

static const char *check(const struct traced_process *process, struct still *still,
                         struct collector *collector, struct leak_list *list) {
    bool is_copied =
        still_take_held(still, process->held, process->threads,
                        &(struct still_limits){.working_memory = SCAN_WORKING_MEMORY});
    const char *cause = is_copied ? NULL : recorded_cause();
    if (link_map_auxiliary_value(process->held, AT_SECURE)) {
        return PRIVILEGED;
    }
    if (cause) {
        return cause;
    }
    cause = still->has_library ? find_gap_in_ledger(still) : explain_absence(still);
    return cause || !still->has_library ? cause : scan(process, still, collector, list);
}

void inspection_run(const struct traced_process *process, struct collector *collector,
                    struct leak_list *list) {
    if (!process->has_own_program && has_no_blocks_of_its_own(process->pid)) {
        list->checked_count++;
        free(process->threads.items);
        return;
    }
    struct still still;
    const char *cause = check(process, &still, collector, list);
    if (cause) {
        leak_list_add_unchecked(list, process->name, process->pid, cause);
    }
    list->checked_count += !cause;
    still_free(&still);
}

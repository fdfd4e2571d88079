#include "scan/scan_running.h"

#include "support/error.h"
#include "target/proc_ledger.h"

/* In a program that does nothing but allocate, most copies catch a thread in the middle of malloc.
 * Another is taken while the pauses so far and the next add up to less than this, or --max-pause.
 */
#define MOST_ATTEMPTS 20
#define LONGEST_PAUSES CLOCK_SECOND

static struct profile *scan_process(pid_t pid, const struct still_limits *limits,
                                    struct symbolizer *symbolizer) {
    struct scan_result result;
    uint64_t budget = limits->longest_pause ? limits->longest_pause : LONGEST_PAUSES;
    uint64_t paused = 0;
    for (int attempt = 1;; attempt++) {
        struct still still;
        result = still_take(&still, pid, limits) ? scan_still(&still, DUMP_SCAN, symbolizer)
                                                 : (struct scan_result){0};
        paused += still.pause;
        bool has_time = paused + still.pause < budget;
        still_free(&still);
        if (!result.walk.is_worth_retrying || !has_time || attempt == MOST_ATTEMPTS) {
            break;
        }
        profile_free(result.profile);
    }
    return result.profile;
}

/* A process that cannot be read stays on the list, so that the user hears why. */
static pid_vector choose_processes(pid_t root) {
    pid_vector pids = {0};
    VECTOR_PUSH(pids, root);
    proc_add_descendants(&pids);
    size_t kept = 0;
    for (size_t i = 0; pids.count > 1 && i < pids.count; i++) {
        struct ledger_copy copy = {0};
        if (proc_copy_ledger(pids.items[i], false, &copy) != PROC_NOT_PROFILED) {
            pids.items[kept++] = pids.items[i];
        }
        ledger_copy_free(&copy);
    }
    pids.count = kept > 0 ? kept : 1;
    return pids;
}

struct running_scans scan_running(pid_t root, const struct still_limits *limits,
                                  const struct debug_search *search) {
    struct running_scans scans = {0};
    struct symbolizer symbolizer = {.search = search, .skips_runtimes = true};
    pid_vector pids = choose_processes(root);
    FOR_EACH (pid, pids) {
        struct profile *profile = scan_process(*pid, limits, &symbolizer);
        struct proc_status status;
        if (profile) {
            VECTOR_PUSH(scans.profiles, profile);
        } else if (pids.count > 1 && proc_read_status(*pid, &status)) {
            error_warn("%s", error_text());
            scans.failures++;
        }
    }
    if (scans.failures > 0) {
        error_record("%zu of %zu processes could not be scanned", scans.failures, pids.count);
    }
    free(pids.items);
    symbolizer_close(&symbolizer);
    return scans;
}

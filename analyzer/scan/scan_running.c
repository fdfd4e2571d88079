#include "scan/scan_running.h"

#include "support/error.h"
#include "target/proc_ledger.h"

/* In a program that does nothing but allocate, most copies catch a thread in the middle of malloc.
 * Another is taken while the pauses so far and the next add up to less than this, or --max-pause.
 */
#define MOST_ATTEMPTS 20
#define LONGEST_PAUSES CLOCK_SECOND

bool scan_running_may_retry(struct pauses *pauses, const struct still *still,
                            const struct still_limits *limits) {
    pauses->length += still->pause;
    return ++pauses->count < MOST_ATTEMPTS &&
           pauses->length + still->pause <
               (limits->longest_pause ? limits->longest_pause : LONGEST_PAUSES);
}

static struct profile *scan_process(pid_t pid, const struct still_limits *limits,
                                    struct symbolizer *symbolizer) {
    for (struct pauses pauses = {0};;) {
        struct still still;
        struct scan_result result = still_take(&still, pid, limits)
                                        ? scan_still(&still, DUMP_SCAN, symbolizer)
                                        : (struct scan_result){0};
        bool retries =
            result.walk.is_worth_retrying && scan_running_may_retry(&pauses, &still, limits);
        still_free(&still);
        if (!retries) {
            return result.profile;
        }
        profile_free(result.profile);
    }
}

/* A process that cannot be read stays on the list, so that the user hears why. */
pid_vector scan_running_choose(pid_t root) {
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
    pid_vector pids = scan_running_choose(root);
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

#include "scan/account_running.h"

#include "base/text.h"
#include "scan/accounting.h"
#include "scan/charges.h"
#include "scan/scan_running.h"
#include "support/error.h"
#include "target/proc_ledger.h"

#include <unistd.h>

struct job {
    const struct still_limits *limits;
    struct symbolizer symbolizer;
    bool counts_shares;
};

/* A profile of NULL is a failure. */
struct outcome {
    struct profile *profile;
    struct account account;
    bool is_worth_retrying;
};

static struct outcome account_for(struct job *job, const struct still *still,
                                  const char *obstacle) {
    struct outcome outcome = {scan_begin_profile(still, DUMP_COMMAND, &job->symbolizer)};
    if (outcome.profile) {
        module_vector modules = modules_read(still, job->symbolizer.search);
        outcome.account = accounting_make(outcome.profile, still, &modules,
                                          (struct accounting_terms){job->counts_shares, obstacle},
                                          &outcome.is_worth_retrying);
        modules_free(&modules);
    }
    return outcome;
}

/* Reads what takes no pause: the map, the pages and perhaps the ledger. */
static bool look_at(struct still *still, pid_t pid) {
    *still = (struct still){.pid = proc_live_thread(pid)};
    struct proc_status status;
    still->has_library =
        proc_copy_ledger_through(pid, still->pid, true, &still->ledger) == PROC_COPIED &&
        proc_read_status(pid, &status) &&
        still->ledger.summary.identity.pid == (uint32_t)status.own_pid;
    still->gauges = still->has_library ? gauges_in_ledger(&still->ledger) : (struct gauges){0};
    struct still_plan plan;
    bool is_read = still_plan_make(&plan, still, STILL_FOR_ACCOUNT) && still->pages.count > 0;
    still_plan_free(&plan);
    return is_read;
}

/* The recorded error says why there could be no copy, and stays if nothing else can be had. */
static struct outcome do_without_copy(struct job *job, pid_t pid) {
    const char *error = temp_copy(error_text());
    const char *obstacle = text_after_prefix(error, temp_format("process %d: ", pid));
    obstacle = obstacle ? obstacle : error;
    struct still still;
    struct outcome outcome = {0};
    if (look_at(&still, pid)) {
        outcome = account_for(job, &still, obstacle);
    } else {
        outcome.profile = scan_begin_profile(&(struct still){pid}, DUMP_COMMAND, NULL);
        if (!accounting_from_status(&outcome.account, outcome.profile, still.pid, obstacle)) {
            profile_free(outcome.profile);
            outcome.profile = NULL;
            error_record("%s", error);
        }
    }
    still_free(&still);
    return outcome;
}

static struct outcome account_process(struct job *job, pid_t pid) {
    for (struct pauses pauses = {0};;) {
        struct still still;
        if (!still_take(&still, pid, job->limits)) {
            still_free(&still);
            return do_without_copy(job, pid);
        }
        struct outcome outcome = account_for(job, &still, NULL);
        bool retries = (outcome.is_worth_retrying || still.was_allocator_busy) &&
                       scan_running_may_retry(&pauses, &still, job->limits);
        still_free(&still);
        if (!retries) {
            return outcome;
        }
        profile_free(outcome.profile);
    }
}

static void add_process(struct outcome *sum, struct outcome more) {
    if (!sum->profile) {
        *sum = more;
        return;
    }
    account_add(&sum->account, &more.account);
    charges_copy(sum->profile, more.profile);
    size_t position = 0;
    for (const char *gap; (gap = account_next_gap(more.profile, &position));) {
        account_add_gap(sum->profile, gap);
    }
    profile_free(more.profile);
}

static pid_vector list_running(pid_t root) {
    pid_vector pids = {0};
    VECTOR_PUSH(pids, root);
    proc_add_descendants(&pids);
    size_t kept = 1;
    for (size_t i = 1; i < pids.count; i++) {
        if (pids.items[i] != getpid() &&
            proc_read_status(pids.items[i], &(struct proc_status){0})) {
            pids.items[kept++] = pids.items[i];
        }
    }
    pids.count = kept;
    return pids;
}

struct profile *account_running(pid_t root, bool takes_all, const struct still_limits *limits,
                                const struct debug_search *search) {
    pid_vector all = list_running(root);
    pid_vector chosen = takes_all ? list_running(root) : scan_running_choose(root);
    struct job job = {limits, {.search = search, .skips_runtimes = true}, chosen.count > 1};
    struct outcome sum = {0};
    bool has_failed = false;
    FOR_EACH (pid, chosen) {
        struct outcome outcome = has_failed ? (struct outcome){0} : account_process(&job, *pid);
        if (outcome.profile) {
            add_process(&sum, outcome);
        } else {
            has_failed |= proc_read_status(*pid, &(struct proc_status){0});
        }
    }
    if (has_failed) {
        profile_free(sum.profile);
        sum.profile = NULL;
    }
    if (sum.profile && all.count > chosen.count) {
        size_t count = all.count - chosen.count;
        account_add_gap(
            sum.profile,
            temp_format("%zu more %s not counted, for lack of the library. "
                        "--tree counts every descendant.",
                        count, count > 1 ? "processes of the tree are" : "process of the tree is"));
    }
    if (sum.profile) {
        account_write(&sum.account, sum.profile);
    }
    free(all.items);
    free(chosen.items);
    symbolizer_close(&job.symbolizer);
    return sum.profile;
}

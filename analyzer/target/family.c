#include "target/family.h"

#include "base/clock.h"
#include "support/error.h"
#include "target/bypass.h"

/* A search of /proc reads a file for every process of the machine. If the family is read often, we
 * rest this many times as long before the next. */
#define REST_FOR_EACH_SEARCH 500

static const int EVERYTHING[SAMPLE_TYPES_SCRAPED] = {1, 1, 1, 1};
static const int CUMULATIVE[SAMPLE_TYPES_SCRAPED] = {1, 1, 0, 0};

void family_open(struct family *family, pid_t root, const struct debug_search *search) {
    *family = (struct family){.root = root,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .symbolizer = {.search = search, .skips_runtimes = true}};
}

static void add_cumulative(struct family_totals *totals, const struct ledger_copy *copy) {
    totals->values.allocated_objects += copy->totals.allocated_objects;
    totals->values.allocated_bytes += copy->totals.allocated_bytes;
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        totals->losses[kind] += copy->summary.losses[kind];
    }
}

/* Adds the profile to the sum, and frees it. */
static bool add_profile(struct merge *merge, struct profile *profile, const int *factors) {
    if (profile) {
        merge_add(merge, profile, factors, SAMPLE_TYPES_SCRAPED);
        profile_free(profile);
    }
    return profile != NULL;
}

struct profile *family_member_profile(struct family *family, const struct member *member,
                                      enum dump_reason reason) {
    return capture_profile(&member->copy, reason, member->status.own_pid ? member->pid : 0,
                           &family->symbolizer);
}

void family_add_ended(struct family *family, const struct ledger_copy *copy,
                      const struct profile *profile) {
    add_cumulative(&family->ended_totals, copy);
    if (profile) {
        merge_add(&family->ended, profile, CUMULATIVE, SAMPLE_TYPES_SCRAPED);
    }
}

static void retire(struct family *family, const struct member *member) {
    struct profile *profile = member->copy.totals.allocated_objects > 0 && !family->is_read_often
                                  ? family_member_profile(family, member, DUMP_HTTP)
                                  : NULL;
    family_add_ended(family, &member->copy, profile);
    profile_free(profile);
}

static bool is_same(const struct ledger_identity *one, const struct ledger_identity *other) {
    return one->pid == other->pid && one->started == other->started;
}

const struct member *family_find(const struct family *family, pid_t pid) {
    FOR_EACH (member, family->members) {
        if (member->pid == pid) {
            return member;
        }
    }
    return NULL;
}

/* `member` has no copy if the process is new to us, and none afterwards if it is no member. */
static void refresh_member(struct family *family, struct member *member, bool with_blocks) {
    struct ledger_copy fresh;
    enum proc_outcome outcome = proc_copy_ledger(member->pid, with_blocks, &fresh);
    bool alive = proc_read_status(member->pid, &member->status);
    if (outcome == PROC_FAILED && alive) {
        return;
    }
    /* After an exec the pid is the same and the ledger is another. */
    bool same =
        outcome == PROC_COPIED && is_same(&fresh.summary.identity, &member->copy.summary.identity);
    if (member->copy.is_written && !same) {
        retire(family, member);
    }
    ledger_copy_free(&member->copy);
    if (outcome == PROC_COPIED) {
        member->copy = fresh;
        member->copy.is_written = true;
    }
}

static void search_proc(struct family *family, bool with_blocks) {
    /* Members stay members when their parents end. */
    pid_vector pids = {0};
    FOR_EACH (member, family->members) {
        VECTOR_PUSH(pids, member->pid);
    }
    if (!family_find(family, family->root)) {
        VECTOR_PUSH(pids, family->root);
    }
    uint64_t now = clock_monotonic();
    if (!family->is_read_often || now >= family->next_search || family->members.count == 0) {
        proc_add_descendants(&pids);
        family->next_search = now + (clock_monotonic() - now) * REST_FOR_EACH_SEARCH;
    }
    VECTOR_EXTEND(family->members, pids.count);
    size_t kept = 0;
    for (size_t i = 0; i < pids.count; i++) {
        struct member member = family->members.items[i];
        member.pid = pids.items[i];
        refresh_member(family, &member, with_blocks);
        if (member.copy.is_written) {
            family->members.items[kept++] = member;
        }
    }
    family->members.count = kept;
    free(pids.items);
}

static void drop_members(member_vector *members) {
    FOR_EACH (member, *members) {
        ledger_copy_free(&member->copy);
    }
    free(members->items);
    *members = (member_vector){0};
}

bool family_refresh(struct family *family, bool with_blocks) {
    capture_use_downloads(&family->symbolizer, &family->downloads_seen);
    if (!family->supply) {
        search_proc(family, with_blocks);
        return family->members.count > 0 || family->ended.sum;
    }
    drop_members(&family->members);
    drop_members(&family->leaving);
    return family->supply(family->supplier, with_blocks) &&
           (family->members.count + family->leaving.count > 0 || family->ended.sum ||
            FAIL("no profiled process has started yet"));
}

/* Tries to read each process, and says so if its profile is empty for a reason. Returns how many
 * are running and cannot be read. It records the error of the first, or else that of the root. */
static size_t count_unreadable(pid_t root) {
    pid_vector pids = {0};
    VECTOR_PUSH(pids, root);
    proc_add_descendants(&pids);
    const char *error = "";
    size_t unreadable = 0;
    FOR_EACH (pid, pids) {
        struct ledger_copy copy = {0};
        struct proc_status status;
        enum proc_outcome outcome = proc_copy_ledger(*pid, false, &copy);
        bool is_unreadable = outcome == PROC_FAILED && proc_read_status(*pid, &status);
        if (*pid == root || (is_unreadable && unreadable == 0)) {
            error = temp_copy(error_text());
        }
        unreadable += is_unreadable;
        const char *why_empty =
            outcome == PROC_COPIED ? bypass_explain_emptiness(*pid, &copy) : NULL;
        if (why_empty) {
            error_warn("process %d: %s", *pid, why_empty);
        }
        ledger_copy_free(&copy);
    }
    free(pids.items);
    error_record("%s", error);
    return unreadable;
}

bool family_take_first_look(struct family *family) {
    bool has_member = family_refresh(family, false);
    /* The family's own error is about whichever descendant it tried last. */
    size_t unreadable = count_unreadable(family->root);
    if (has_member && unreadable > 0) {
        error_warn("the answers leave out %zu of the processes, such as %s", unreadable,
                   error_text());
    }
    return has_member;
}

bool family_is_alive(const struct family *family) {
    struct proc_status status;
    bool alive = proc_read_status(family->root, &status);
    FOR_EACH (member, family->members) {
        alive = alive || proc_read_status(member->pid, &status);
    }
    return alive;
}

struct family_totals family_add_up(const struct family *family, const struct member *only) {
    struct family_totals totals = only ? (struct family_totals){0} : family->ended_totals;
    FOR_EACH (member, family->members) {
        if (!only || member == only) {
            add_cumulative(&totals, &member->copy);
            totals.values.live_objects += member->copy.totals.live_objects;
            totals.values.live_bytes += member->copy.totals.live_bytes;
            totals.values.peak_bytes += member->copy.summary.peak_bytes;
            totals.processes++;
            totals.resident_bytes += member->status.resident_bytes;
            totals.anonymous_bytes += member->status.anonymous_bytes;
            totals.mapped_bytes += member->status.mapped_bytes;
            totals.profiler_bytes += member->copy.mapped_bytes;
        }
    }
    FOR_EACH (member, family->leaving) {
        if (!only) {
            add_cumulative(&totals, &member->copy);
        }
    }
    return totals;
}

static bool add_past(struct merge *merge, struct family *family) {
    if (family->ended.sum) {
        merge_add(merge, family->ended.sum, CUMULATIVE, SAMPLE_TYPES_SCRAPED);
    }
    bool whole = true;
    FOR_EACH (member, family->leaving) {
        whole = whole &&
                add_profile(merge, family_member_profile(family, member, DUMP_HTTP), CUMULATIVE);
    }
    return whole;
}

struct profile *family_profile(struct family *family, const struct member *only) {
    struct merge merge = {0};
    bool whole = true;
    /* The first profile gives the sum its period and main program, which an empty ledger lacks. */
    for (int sampled = 1; sampled >= 0; sampled--) {
        FOR_EACH (member, family->members) {
            if ((!only || member == only) && (member->copy.summary.period != 0) == sampled) {
                whole =
                    whole && add_profile(&merge, family_member_profile(family, member, DUMP_HTTP),
                                         EVERYTHING);
            }
        }
        if (sampled && !only) {
            whole = whole && add_past(&merge, family);
        }
    }
    struct profile *sum = merge_finish(&merge);
    if (!whole) {
        profile_free(sum);
        return NULL;
    }
    return sum;
}

void family_free(struct family *family) {
    drop_members(&family->members);
    drop_members(&family->leaving);
    profile_free(merge_finish(&family->ended));
    symbolizer_close(&family->symbolizer);
}

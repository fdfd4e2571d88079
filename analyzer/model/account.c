#include "model/account.h"

#include "base/text.h"

#include <inttypes.h>

#define PREFIX "memory_"
#define GAP_PREFIX "#" PREFIX "gap="

static const char *const NAMES[FIGURE_COUNT] = {"heap_live",
                                                "heap_free",
                                                "heap_overhead",
                                                "mapped",
                                                "stacks",
                                                "files",
                                                "shared",
                                                "profiler",
                                                "other",
                                                [FIGURE_RESIDENT] = "resident",
                                                "anonymous",
                                                "huge",
                                                "swap",
                                                "hugetlb",
                                                "untouched",
                                                [FIGURE_TRIMMABLE] = "trimmable",
                                                "pinned",
                                                "cached",
                                                "tops",
                                                "arenas",
                                                "arena_saving",
                                                "threshold_saving",
                                                [FIGURE_THREADS] = "threads",
                                                "ended_threads",
                                                "join_saving",
                                                "processes",
                                                [FIGURE_FIRST_GAUGE] = "gauge_active",
                                                "gauge_allocated",
                                                "gauge_mapped",
                                                "gauge_metadata",
                                                "gauge_resident",
                                                "gauge_retained",
                                                [FIGURE_GAUGE_AGE] = "gauge_age_ms",
                                                "pause_ms",
                                                "raised_threshold",
                                                [FIGURE_CGROUP_LIMIT] = "cgroup_limit",
                                                "cgroup_used",
                                                "cgroup_anonymous",
                                                "cgroup_cache",
                                                "cgroup_shared",
                                                "cgroup_kernel"};

struct account account_blank(void) {
    struct account account = {0};
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        account.figures[i] = ACCOUNT_UNKNOWN;
    }
    return account;
}

const char *account_figure_name(enum figure figure) {
    return NAMES[figure];
}

const char *account_gauge_name(enum figure gauge) {
    return text_after_prefix(NAMES[gauge], "gauge_");
}

/* What one process cannot tell of a part is in its `other`, so the parts always add up. Any other
 * sum would pass for a whole one. */
void account_add(struct account *sum, const struct account *more) {
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        int64_t one = sum->figures[i];
        int64_t other = more->figures[i];
        bool are_known = one != ACCOUNT_UNKNOWN && other != ACCOUNT_UNKNOWN;
        sum->figures[i] = i >= FIGURE_GAUGE_AGE || (i < PART_COUNT && !are_known)
                              ? one > other ? one : other
                          : are_known ? one + other
                                      : ACCOUNT_UNKNOWN;
    }
    if (sum->allocator && more->allocator && strcmp(sum->allocator, more->allocator) != 0) {
        sum->allocator = "several";
    }
}

static void write_text(struct profile *profile, const char *name, const char *text) {
    if (text) {
        profile_add_comment(profile, temp_format("#" PREFIX "%s=%s", name, temp_printable(text)));
    }
}

void account_write(const struct account *account, struct profile *profile) {
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        if (account->figures[i] != ACCOUNT_UNKNOWN) {
            write_text(profile, NAMES[i], temp_format("%" PRId64, account->figures[i]));
        }
    }
    write_text(profile, "allocator", account->allocator);
    write_text(profile, "cgroup", account->cgroup);
}

bool account_read(struct account *account, const struct profile *profile) {
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        int64_t figure = profile_number_fact(profile, temp_format(PREFIX "%s", NAMES[i]));
        account->figures[i] = figure >= 0 ? figure : ACCOUNT_UNKNOWN;
    }
    account->allocator = profile_fact(profile, PREFIX "allocator");
    account->cgroup = profile_fact(profile, PREFIX "cgroup");
    return account->figures[FIGURE_RESIDENT] != ACCOUNT_UNKNOWN;
}

void account_add_gap(struct profile *profile, const char *sentence) {
    profile_add_comment(profile, temp_format(GAP_PREFIX "%s", temp_escaped(sentence)));
}

const char *account_next_gap(const struct profile *profile, size_t *position) {
    while (*position < profile->comments.count) {
        const char *gap = text_after_prefix(profile->comments.items[(*position)++], GAP_PREFIX);
        if (gap) {
            return gap;
        }
    }
    return NULL;
}

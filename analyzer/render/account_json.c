#include "render/account_json.h"

#include "analysis/account_advice.h"
#include "render/json_parts.h"

static const struct {
    const char *kind; /* NULL for those that are not resident */
    enum figure part;
} CHARGES[CHARGE_KINDS] = {
    [CHARGE_HEAP] = {"heap", PART_HEAP_LIVE},   [CHARGE_PINS] = {"pins", PART_HEAP_FREE},
    [CHARGE_MAPPED] = {"mapping", PART_MAPPED}, [CHARGE_STACKS] = {"thread", PART_STACKS},
    [CHARGE_FILES] = {"mapping", PART_FILES},   [CHARGE_SHARED] = {"mapping", PART_SHARED},
    [CHARGE_OTHER] = {"mapping", PART_OTHER}};

static json_t *figure_of(const struct account *account, enum figure figure) {
    int64_t value = account->figures[figure];
    return value == ACCOUNT_UNKNOWN ? json_null() : json_integer(value);
}

static json_t *text_of(const char *text) {
    return text ? json_string(temp_printable(text)) : json_null();
}

static void add_site(json_t *document, struct json_stacks *stacks,
                     const struct account_site *site) {
    const char *kind = CHARGES[site->kind].kind;
    const char *list = !kind ? "untouched" : site->is_place ? "places" : "sites";
    json_t *figures = kind ? json_pack("{ss ss sI}", "kind", kind, "part",
                                       account_figure_name(CHARGES[site->kind].part),
                                       "resident_bytes", (json_int_t)site->bytes)
                           : json_pack("{sI}", "untouched_bytes", (json_int_t)site->bytes);
    json_object_set_new(figures, "samples",
                        site->samples > 0 ? json_integer(site->samples) : json_null());
    json_object_set_new(figures, "stack",
                        site->is_place ? json_array() : json_parts_stack(stacks, &site->example));
    json_parts_add_site(json_object_get(document, list), &site->where, figures);
}

static void add_sites(json_t *document, const struct statement *statement, size_t limit) {
    VECTOR(const struct account_site *) shown = {0};
    struct json_stacks stacks = json_parts_begin_stacks();
    size_t counts[CHARGE_KINDS] = {0};
    FOR_EACH (site, statement->sites) {
        if (counts[site->kind]++ < limit) {
            VECTOR_PUSH(shown, site);
            json_parts_expect_stack(&stacks, &site->example);
        }
    }
    allowance_settle(&stacks.allowance);
    FOR_EACH (site, shown) {
        add_site(document, &stacks, *site);
    }
    json_parts_free_stacks(&stacks);
    free(shown.items);
}

static json_t *parts_of(const struct account *account) {
    json_t *parts = json_object();
    for (enum figure i = 0; i < PART_COUNT; i++) {
        json_object_set_new(parts, account_figure_name(i), figure_of(account, i));
    }
    return parts;
}

static json_t *allocator_of(const struct account *account) {
    json_t *allocator = json_pack("{so}", "name", text_of(account->allocator));
    for (enum figure i = FIGURE_FIRST_GAUGE; i < FIGURE_GAUGE_AGE; i++) {
        if (account->figures[i] != ACCOUNT_UNKNOWN) {
            json_object_set_new(allocator, account_gauge_name(i), figure_of(account, i));
            json_object_set_new(allocator, "age_ms", figure_of(account, FIGURE_GAUGE_AGE));
        }
    }
    return allocator;
}

static json_t *cgroup_in(const struct account *account) {
    return !account->cgroup
               ? json_null()
               : json_pack("{so so so so so so so}", "path", text_of(account->cgroup),
                           "limit_bytes", figure_of(account, FIGURE_CGROUP_LIMIT), "used_bytes",
                           figure_of(account, FIGURE_CGROUP_USED), "anonymous_bytes",
                           figure_of(account, FIGURE_CGROUP_ANONYMOUS), "cache_bytes",
                           figure_of(account, FIGURE_CGROUP_CACHE), "shared_bytes",
                           figure_of(account, FIGURE_CGROUP_SHARED), "kernel_bytes",
                           figure_of(account, FIGURE_CGROUP_KERNEL));
}

static json_t *advice_on(const struct account *account) {
    json_t *advice = json_array();
    remedy_vector remedies = account_advice(account);
    FOR_EACH (remedy, remedies) {
        json_array_append_new(advice, json_pack("{ss sI sb ss}", "remedy", remedy->name, "bytes",
                                                (json_int_t)remedy->bytes, "at_most",
                                                remedy->is_upper_bound, "text", remedy->text));
    }
    free(remedies.items);
    return advice;
}

void account_json_print(const struct statement *statement, size_t limit) {
    static const struct {
        const char *name;
        enum figure figure;
    } fields[] = {{"resident_bytes", FIGURE_RESIDENT},
                  {"processes", FIGURE_PROCESSES},
                  {"swap_bytes", FIGURE_SWAP},
                  {"huge_page_bytes", FIGURE_HUGE},
                  {"hugetlb_bytes", FIGURE_HUGETLB},
                  {"untouched_bytes", FIGURE_UNTOUCHED},
                  {"trimmable_bytes", FIGURE_TRIMMABLE},
                  {"pinned_bytes", FIGURE_PINNED},
                  {"arenas", FIGURE_ARENAS},
                  {"threads", FIGURE_THREADS},
                  {"ended_threads", FIGURE_ENDED_THREADS},
                  {"pause_ms", FIGURE_PAUSE}};
    const struct account *account = &statement->account;
    json_t *document = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_object_set_new(document, fields[i].name, figure_of(account, fields[i].figure));
    }
    json_t *gaps = json_array();
    size_t position = 0;
    for (const char *gap; (gap = account_next_gap(statement->profile, &position));) {
        json_array_append_new(gaps, text_of(gap));
    }
    json_object_update_new(
        document, json_pack("{so so so so so s[] s[] s[]}", "parts", parts_of(account), "allocator",
                            allocator_of(account), "cgroup", cgroup_in(account), "doubts", gaps,
                            "advice", advice_on(account), "sites", "places", "untouched"));
    add_sites(document, statement, limit);
    json_parts_print(document);
}

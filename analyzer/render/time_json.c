#include "render/time_json.h"

#include "model/time_schema.h"
#include "render/json.h"

static json_t *fact(int64_t value) {
    return value >= 0 ? json_integer(value) : json_null();
}

static json_t *figures_of(const struct estimate *estimate, const char *state) {
    return json_pack("{ss* sI so}", "state", state, "value", (json_int_t)estimate->value,
                     "interval", json_parts_interval(estimate));
}

static json_t *list_of(const time_site_vector *sites, size_t limit) {
    json_t *list = json_array();
    for (size_t i = 0; i < sites->count && i < limit; i++) {
        const struct time_site *site = &sites->items[i];
        json_parts_add_site(list, &site->where, figures_of(&site->spent, site->state));
    }
    return list;
}

void time_json_print(const struct time_spent *spent, size_t limit) {
    const struct time_facts *facts = &spent->facts;
    json_t *states = json_array();
    FOR_EACH (entry, spent->states.entries) {
        json_array_append_new(states, figures_of(&entry->flat, entry->where.function));
    }
    json_t *allocator = figures_of(&spent->allocating, NULL);
    json_object_set_new(allocator, "callers", list_of(&spent->allocators, limit));
    json_t *document = json_of_top(&spent->functions, limit);
    json_object_update_new(
        document,
        json_pack("{sf so so sb so so so so so so so so so so so}", "seconds", spent->seconds,
                  FACT_USER_TIME, fact(facts->user), FACT_KERNEL_TIME, fact(facts->kernel),
                  FACT_KERNEL_SAMPLED, facts->is_kernel_sampled, FACT_VOLUNTARY,
                  fact(facts->voluntary), FACT_INVOLUNTARY, fact(facts->involuntary),
                  FACT_PROCESSES, fact(facts->processes), FACT_THREADS, fact(facts->threads),
                  FACT_STACKS, fact(facts->stacks), FACT_TRUNCATED, fact(facts->truncated),
                  FACT_INCOMPLETE, fact(facts->incomplete), FACT_DROPPED, fact(facts->dropped),
                  "states", states, "by_state", list_of(&spent->sites, limit), "allocator",
                  allocator));
    json_parts_print(document);
}

void time_json_print_threads(const struct view *view) {
    struct json_stacks stacks = json_parts_begin_stacks();
    FOR_EACH (row, view->rows) {
        json_parts_expect_stack(&stacks, &(struct example){{view, row->frames, row->depth}});
    }
    allowance_settle(&stacks.allowance);
    json_t *threads = json_array();
    FOR_EACH (row, view->rows) {
        json_t *stack =
            json_parts_stack(&stacks, &(struct example){{view, row->frames, row->depth}});
        json_array_append_new(threads,
                              json_pack("{sI ss ss so}", LABEL_THREAD_ID,
                                        (json_int_t)view_label_number(view, row, LABEL_THREAD_ID),
                                        LABEL_THREAD, row->thread.name ? row->thread.name : "",
                                        LABEL_STATE, row->state, "stack", stack));
    }
    json_parts_print(json_pack("{so}", "threads", threads));
    json_parts_free_stacks(&stacks);
}

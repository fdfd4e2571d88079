#include "analysis/leak_list.h"

#include "analysis/blame.h"
#include "analysis/grouping.h"
#include "analysis/script.h"
#include "analysis/view_builder.h"
#include "base/text.h"
#include "symbols/demangle.h"

#include <math.h>
#include <string.h>

/* One process's profile, as it is being added. */
struct scanned {
    struct view view;
    int bytes_type, objects_type;
};

static struct scanned open_scanned(struct leak_list *list, const struct profile *profile) {
    struct scanned scanned = {.bytes_type = profile_find_type(profile, SAMPLE_UNREACHABLE_SPACE),
                              .objects_type =
                                  profile_find_type(profile, SAMPLE_UNREACHABLE_OBJECTS)};
    view_builder_build(&scanned.view, profile, &(struct view_options){&list->strings, &list->memo});
    return scanned;
}

static struct block_count whole_heap_total(const struct profile *profile) {
    return (struct block_count){profile_number_fact(profile, FACT_UNREACHABLE_BYTES),
                                profile_number_fact(profile, FACT_UNREACHABLE_OBJECTS)};
}

static void add_amount(struct block_count *sum, struct block_count amount, int sign) {
    sum->bytes += sign * amount.bytes;
    sum->objects += sign * amount.objects;
}

/* A row's values are estimates. This works back to about the blocks that were sampled. */
static struct block_count sampled_part(const struct row *row, int64_t bytes, int64_t objects) {
    int64_t samples = llround((double)objects * row->probability);
    return (struct block_count){llround((double)bytes * row->probability),
                                samples == 0 && objects > 0 ? 1 : samples};
}

static struct block_count unreachable_in(const struct scanned *scanned, const struct row *row) {
    return sampled_part(row, row->values[scanned->bytes_type], row->values[scanned->objects_type]);
}

static struct block_count indirect_in(const struct row *row) {
    for (uint32_t i = 0; i < row->note_count; i++) {
        if (row->notes[i].kind == NOTE_INDIRECT) {
            return sampled_part(row, row->notes[i].value, row->notes[i].index);
        }
    }
    return (struct block_count){0};
}

static struct block_count total_of_rows(const struct scanned *scanned) {
    struct block_count total = {0};
    FOR_EACH (row, scanned->view.rows) {
        add_amount(&total, unreachable_in(scanned, row), 1);
    }
    return total;
}

static bool is_suppressed(struct leak_list *list, const struct frame *frame) {
    list->suppressor.suppressions = &list->suppressions;
    return suppressor_matches_frame(&list->suppressor, frame);
}

bool *leak_list_suppressed_rows(struct leak_list *list, const struct profile *profile) {
    if (list->suppressions.patterns.count == 0 || whole_heap_total(profile).objects <= 0) {
        return NULL;
    }
    struct scanned scanned = open_scanned(list, profile);
    const struct view *view = &scanned.view;
    bool *rows = NULL;
    size_t number = 0;
    FOR_EACH (row, view->rows) {
        uint32_t depth = row->values[scanned.objects_type] > 0 ? 0 : row->depth;
        while (depth < row->depth &&
               !is_suppressed(list, &view->frames.items[row->frames[depth]])) {
            depth++;
        }
        if (depth < row->depth) {
            rows = rows ? rows : NEW(bool, view->rows.count);
            rows[number] = true;
        }
        number += row->born < 0;
    }
    view_free(&scanned.view);
    return rows;
}

static const char *own_text(struct leak_list *list, const char *text) {
    return string_pool_add(&list->strings, temp_printable(text ? text : ""));
}

/* `leak` has its manner, amount and stack. */
static void add_leak(struct leak_list *list, const struct profile *profile,
                     struct listed_leak leak) {
    if (leak.amount.objects <= 0) {
        return;
    }
    uintptr_t key[] = {(uintptr_t)leak.frames, leak.manner};
    uint32_t number = keyed_add(&list->leak_numbers, key, sizeof key);
    if (number == list->leaks.count) {
        struct process_group first = {own_text(list, profile_fact(profile, FACT_COMMAND)),
                                      profile_number_fact(profile, FACT_PID)};
        VECTOR_PUSH(list->leaks, {leak.manner, .frames = leak.frames, leak.depth, leak.blamed,
                                  first, .is_held_by_others = true});
    }
    struct listed_leak *known = &list->leaks.items[number];
    known->processes.count += known->last_process != list->added_count;
    known->last_process = list->added_count;
    known->is_held_by_others &= leak.is_held_by_others;
    add_amount(&known->amount, leak.amount, 1);
    add_amount(&list->lost, leak.amount, 1);
}

/* Equal stacks get the same copy. */
static const struct frame *own_stack(struct leak_list *list, const struct view *view,
                                     const struct row *row) {
    struct frame *frames = NEW(struct frame, row->depth);
    for (uint32_t i = 0; i < row->depth; i++) {
        frames[i] = view->frames.items[row->frames[i]];
    }
    const struct frame *copy = keyed_add_copy(&list->stacks, frames, row->depth * sizeof *frames);
    free(frames);
    return copy;
}

static void add_rows(struct leak_list *list, const struct scanned *scanned, bool has_all_rows) {
    const struct view *view = &scanned->view;
    struct blame *blames = blame_rows(view, &(struct pattern){0});
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        struct listed_leak leak = {LOST_DIRECTLY, unreachable_in(scanned, row)};
        if (leak.amount.objects > 0) {
            leak.frames = own_stack(list, view, row);
            leak.depth = row->depth;
            leak.blamed = blames[i].depth;
            add_amount(&leak.amount, indirect_in(row), -1);
            add_leak(list, view->profile, leak);
            leak.manner = LOST_INDIRECTLY;
            leak.amount = indirect_in(row);
            leak.is_held_by_others = has_all_rows;
            add_leak(list, view->profile, leak);
        }
    }
    free(blames);
}

/* The frame that these get lets a pattern name them, or their program. */
static void add_unsampled(struct leak_list *list, const struct profile *profile,
                          struct block_count amount) {
    const char *command = own_text(list, profile_fact(profile, FACT_COMMAND));
    const char *name = string_pool_add(&list->strings, temp_format("[no stack in %s]", command));
    const char *program = profile->mappings.count > 0 ? profile->mappings.items[0].path : "";
    struct frame frame = {name, EMPTY_STRING, own_text(list, program), 0, name};
    if (is_suppressed(list, &frame)) {
        add_amount(&list->suppressed, amount, 1);
        return;
    }
    add_leak(list, profile,
             (struct listed_leak){LOST_UNSAMPLED, amount,
                                  keyed_add_copy(&list->stacks, &frame, sizeof frame), 1});
}

static void add_warnings(struct leak_list *list, const struct profile *profile) {
    FOR_EACH (comment, profile->comments) {
        const char *text = text_after_prefix(*comment, WARNING_PREFIX);
        if (text && keyed_add(&list->warning_numbers, text, strlen(text)) == list->warnings.count) {
            VECTOR_PUSH(list->warnings, own_text(list, text));
        }
    }
}

static struct block_count answered_for(struct leak_list *list, const struct profile *profile,
                                       bool is_forked) {
    if (!is_forked) {
        return whole_heap_total(profile);
    }
    struct scanned scanned = open_scanned(list, profile);
    struct block_count total = total_of_rows(&scanned);
    view_free(&scanned.view);
    return total;
}

void leak_list_add_process(struct leak_list *list, const struct profile *profile,
                           const struct profile *unsuppressed, bool is_forked) {
    list->added_count++;
    if (unsuppressed != profile) {
        add_amount(&list->suppressed, answered_for(list, profile, is_forked), 1);
        add_amount(&list->suppressed, answered_for(list, unsuppressed, is_forked), -1);
    }
    struct block_count rest = whole_heap_total(unsuppressed);
    if (rest.objects <= 0) {
        return;
    }
    int64_t lost_before = list->lost.objects;
    struct scanned scanned = open_scanned(list, unsuppressed);
    add_amount(&rest, total_of_rows(&scanned), -1);
    script_hide_interpreter(&scanned.view);
    add_rows(list, &scanned, rest.objects <= 0);
    view_free(&scanned.view);
    if (rest.objects > 0 && !is_forked) {
        rest.bytes = rest.bytes > 0 ? rest.bytes : 0;
        add_unsampled(list, unsuppressed, rest);
    }
    list->partly_sampled_forks += rest.objects > 0 && is_forked && profile_rate(profile) > 1;
    if (list->lost.objects > lost_before) {
        list->leaking_count++;
        add_warnings(list, profile);
    }
}

void leak_list_add_unchecked(struct leak_list *list, const char *command, int64_t pid,
                             const char *cause) {
    const char *key[] = {own_text(list, command), own_text(list, cause)};
    uint32_t number = keyed_add(&list->unchecked_numbers, key, sizeof key);
    if (number == list->unchecked.count) {
        VECTOR_PUSH(list->unchecked, {{key[0], pid}, key[1]});
    }
    list->unchecked.items[number].processes.count++;
    list->unchecked_count++;
}

static int by_manner_and_size(const void *one, const void *other) {
    const struct listed_leak *first = one;
    const struct listed_leak *second = other;
    int order = COMPARE(first->manner, second->manner);
    order = order ? order : COMPARE(second->amount.bytes, first->amount.bytes);
    for (uint32_t i = 0; order == 0 && i < first->depth && i < second->depth; i++) {
        order = grouping_compare(&first->frames[i], &second->frames[i]);
    }
    return order ? order : COMPARE(first->depth, second->depth);
}

void leak_list_sort(struct leak_list *list) {
    VECTOR_SORT(list->leaks, by_manner_and_size);
}

const char *leak_list_pattern_for(const struct listed_leak *leak) {
    char *name = memory_copy_text(leak->frames[leak->blamed].function);
    /* A dollar would end the pattern. */
    for (char *dollar = name; (dollar = strchr(dollar, '$'));) {
        *dollar = '*';
    }
    const char *pattern = temp_format("^%s$", name);
    free(name);
    return pattern;
}

void leak_list_free(struct leak_list *list) {
    suppressor_free(&list->suppressor);
    suppressions_free(&list->suppressions);
    free(list->leaks.items);
    free(list->unchecked.items);
    keyed_free(&list->leak_numbers);
    keyed_free(&list->unchecked_numbers);
    free(list->warnings.items);
    keyed_free(&list->warning_numbers);
    keyed_free(&list->stacks);
    pattern_free_memo(&list->memo);
    string_pool_free(&list->strings);
}

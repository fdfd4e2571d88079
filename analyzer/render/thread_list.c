#include "render/thread_list.h"

#include "analysis/grouping.h"
#include "model/time_schema.h"
#include "support/terminal.h"

#include <string.h>

#define COLUMNS 100

struct group {
    const struct row *first;
    VECTOR(const struct row *) rows;
};

typedef VECTOR(struct group) group_vector;

static const char *const STATES[] = {STATE_NAME_RUNNING, STATE_NAME_LOCK, STATE_NAME_IO,
                                     STATE_NAME_SLEEP};

static size_t rank_of(const struct row *row) {
    size_t rank = 0;
    while (rank + 1 < COUNT_OF(STATES) && strcmp(row->state, STATES[rank]) != 0) {
        rank++;
    }
    return rank;
}

/* Idle threads are the least telling, so they come last. */
static int busiest_first(const void *one, const void *other) {
    const struct group *first = one;
    const struct group *second = other;
    int order = COMPARE(rank_of(first->first), rank_of(second->first));
    order = order ? order : COMPARE(second->rows.count, first->rows.count);
    return order ? order : COMPARE(first->first, second->first);
}

static group_vector group_rows(const struct view *view) {
    group_vector groups = {0};
    struct keyed stacks = {0};
    struct keyed numbers = {0};
    FOR_EACH (row, view->rows) {
        const size_t key[] = {keyed_add(&stacks, row->frames, row->depth * sizeof *row->frames),
                              rank_of(row)};
        uint32_t number = keyed_add(&numbers, key, sizeof key);
        if (number >= groups.count) {
            VECTOR_PUSH(groups, {row});
        }
        VECTOR_PUSH(groups.items[number].rows, row);
    }
    keyed_free(&stacks);
    keyed_free(&numbers);
    VECTOR_SORT(groups, busiest_first);
    return groups;
}

static const char *threads_in_words(size_t count) {
    return temp_format("%zu thread%s", count, count == 1 ? "" : "s");
}

static void write_members(FILE *out, const struct view *view, const struct group *group) {
    size_t column =
        (size_t)fprintf(out, "\n%s, %s:", threads_in_words(group->rows.count), group->first->state);
    const char *name = NULL;
    FOR_EACH (member, group->rows) {
        const struct row *row = *member;
        bool is_new = member == group->rows.items || row->thread.name != name;
        name = row->thread.name;
        fputs(is_new && member != group->rows.items ? "," : "", out);
        const char *words =
            temp_format("%s%s %ld", is_new && name ? " " : "", is_new && name ? name : "",
                        view_label_number(view, row, LABEL_THREAD_ID));
        if (column + terminal_columns_of(words) >= COLUMNS) {
            column = (size_t)fprintf(out, "\n ");
        }
        fputs(words, out);
        column += terminal_columns_of(words) + is_new;
    }
    fputc('\n', out);
}

static void write_stack(FILE *out, const struct view *view, const struct row *row) {
    uint32_t depth =
        view->shown_depth > 0 && view->shown_depth < row->depth ? view->shown_depth : row->depth;
    for (uint32_t i = 0; i < depth; i++) {
        fprintf(out, "    %s\n", grouping_title(&view->frames.items[row->frames[i]]));
    }
    if (depth < row->depth) {
        fprintf(out, "    and %u more\n", row->depth - depth);
    }
}

static void write_heading(FILE *out, const struct view *view) {
    const struct profile *profile = view->profile;
    size_t counts[COUNT_OF(STATES)] = {0};
    FOR_EACH (row, view->rows) {
        counts[rank_of(row)]++;
    }
    int64_t others = profile_number_fact(profile, FACT_PROCESSES) - 1;
    fprintf(
        out, "%s, pid %ld%s: %s", temp_printable(temp_copy(profile_fact(profile, FACT_COMMAND))),
        profile_number_fact(profile, FACT_PID),
        others > 0 ? temp_format(", and %ld more process%s", others, others > 1 ? "es" : "") : "",
        threads_in_words(view->rows.count));
    const char *separator = " (";
    for (size_t i = 0; i < COUNT_OF(STATES); i++) {
        if (counts[i] > 0) {
            fprintf(out, "%s%s %zu", separator, STATES[i], counts[i]);
            separator = ", ";
        }
    }
    fputs(view->rows.count > 0 ? ")\n" : "\n", out);
}

void thread_list_write(FILE *out, const struct view *view) {
    write_heading(out, view);
    group_vector groups = group_rows(view);
    FOR_EACH (group, groups) {
        write_members(out, view, group);
        write_stack(out, view, group->first);
        free(group->rows.items);
    }
    free(groups.items);
}

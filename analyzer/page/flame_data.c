#include "page/flame_data.h"

#include "page/packed.h"
#include "support/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* This leaves room for the rest of a page within 10 MB. */
#define MOST_PACKED_BYTES ((size_t)7 * 1000 * 1000)
/* A browser takes about a second to unpack this many frames and lay them out. */
#define MOST_FRAMES ((size_t)10 * 1000 * 1000)
#define SUMMED_UP "[smaller calls]"

/* The first `depth` frames of a stack, or those and then SUMMED_UP. */
struct entry {
    const struct flame_stack *stack;
    uint32_t depth;
    bool is_sum;
};

struct selection {
    const struct flame *flame;
    double wholes[PROFILE_MOST_TYPES];
    double smallest; /* the share that a call must have of some type */
    VECTOR(struct entry) entries;
    VECTOR(struct flame_value) values; /* type_count for each entry */
    size_t frame_count;
};

static void add_values(const struct selection *selection, struct flame_value *sums,
                       const struct flame_stack *first, const struct flame_stack *end) {
    for (const struct flame_stack *stack = first; stack < end; stack++) {
        for (uint32_t i = 0; i < selection->flame->type_count; i++) {
            flame_add_value(&sums[i], &flame_values(selection->flame, stack)[i]);
        }
    }
}

static struct flame_value *values_of(const struct selection *selection, size_t entry) {
    return selection->values.items + entry * selection->flame->type_count;
}

static size_t add_entry(struct selection *selection, struct entry entry) {
    VECTOR_PUSH(selection->entries, entry);
    VECTOR_EXTEND(selection->values, selection->entries.count * selection->flame->type_count);
    selection->frame_count += entry.depth + entry.is_sum;
    return selection->entries.count - 1;
}

static bool is_large(const struct selection *selection, const struct flame_stack *first,
                     const struct flame_stack *end) {
    for (uint32_t i = 0; i < selection->flame->type_count; i++) {
        double width = 0;
        for (const struct flame_stack *stack = first; stack < end; stack++) {
            width += flame_width(&flame_values(selection->flame, stack)[i]);
            if (width > selection->smallest * selection->wholes[i]) {
                return true;
            }
        }
    }
    return false;
}

/* The stacks from `first` to `end` share their first `level` frames. */
static void select_calls(struct selection *selection, const struct flame_stack *first,
                         const struct flame_stack *end, uint32_t level) {
    if (first + 1 == end && is_large(selection, first, end)) {
        level = first->stack.depth;
    }
    if (first->stack.depth == level) {
        size_t entry = add_entry(selection, (struct entry){first, level});
        add_values(selection, values_of(selection, entry), first, first + 1);
        first++;
    }
    size_t sum = SIZE_MAX;
    while (first < end) {
        const struct flame_stack *child = first;
        while (first < end && flame_function(first, level) == flame_function(child, level)) {
            first++;
        }
        if (selection->smallest == 0 || is_large(selection, child, first)) {
            select_calls(selection, child, first, level + 1);
        } else {
            sum = sum < SIZE_MAX ? sum : add_entry(selection, (struct entry){child, level, true});
            add_values(selection, values_of(selection, sum), child, first);
        }
    }
}

static const char *function_of(const struct entry *entry, uint32_t level) {
    static const char summed_up[] = SUMMED_UP;
    return level < entry->depth ? flame_function(entry->stack, level) : summed_up;
}

/* For each stack: how many frames it shares with the one before, how many follow, and those. */
static void write_stacks(FILE *json, const struct selection *selection, struct keyed *numbers) {
    VECTOR(const char *) names = {0};
    const struct entry *before = &(struct entry){0};
    fputs("\"stacks\":[", json);
    FOR_EACH (entry, selection->entries) {
        uint32_t level = 0;
        while (level < entry->depth && level < before->depth &&
               function_of(entry, level) == function_of(before, level)) {
            level++;
        }
        uint32_t depth = entry->depth + entry->is_sum;
        fprintf(json, "%s%u,%u", entry == selection->entries.items ? "" : ",", level,
                depth - level);
        for (; level < depth; level++) {
            const char *name = function_of(entry, level);
            uint32_t number = keyed_add(numbers, &name, sizeof name);
            if (number == names.count) {
                VECTOR_PUSH(names, name);
            }
            fprintf(json, ",%u", number);
        }
        before = entry;
    }
    fputs("],\"names\":[", json);
    FOR_EACH (name, names) {
        fputs(name == names.items ? "" : ",", json);
        packed_write_string(json, *name);
    }
    fputc(']', json);
    free(names.items);
}

enum column { COLUMN_VALUES, COLUMN_BASES, COLUMN_DEVIATIONS, COLUMN_WAITING };

static void write_column(FILE *json, const struct selection *selection, uint32_t type,
                         enum column column) {
    static const char *const keys[] = {"values", "bases", "deviations", "waiting"};
    fprintf(json, ",\"%s\":[", keys[column]);
    for (size_t i = 0; i < selection->entries.count; i++) {
        const struct flame_value *value = &values_of(selection, i)[type];
        fprintf(json, "%s%" PRId64, i > 0 ? "," : "",
                column == COLUMN_VALUES    ? value->value
                : column == COLUMN_BASES   ? value->base
                : column == COLUMN_WAITING ? value->waiting
                                           : estimate_round(sqrt(fmax(value->variance, 0))));
    }
    fputc(']', json);
}

static void write_type(FILE *json, const struct selection *selection, uint32_t type) {
    const struct flame *flame = selection->flame;
    fputs("{\"name\":", json);
    packed_write_string(json, temp_printable(flame->types[type].type));
    fputs(",\"unit\":", json);
    packed_write_string(json, temp_printable(flame->types[type].unit));
    fprintf(json, ",\"largestChange\":%.0f", flame_data_largest_change(flame, type));
    write_column(json, selection, type, COLUMN_VALUES);
    if (flame->kind == FLAME_OF_PAIR) {
        write_column(json, selection, type, COLUMN_BASES);
        write_column(json, selection, type, COLUMN_DEVIATIONS);
    }
    if (flame->has_waiting) {
        write_column(json, selection, type, COLUMN_WAITING);
    }
    fputc('}', json);
}

static struct flame_data pack(const struct selection *selection) {
    static const char *const kinds[] = {
        [FLAME_OF_SIZES] = "sizes", [FLAME_OF_PAIR] = "pair", [FLAME_OF_CHANGES] = "changes"};
    const struct flame *flame = selection->flame;
    struct flame_data data = {0};
    struct packing packing;
    packed_begin(&packing);
    fprintf(packing.json, "{\"kind\":\"%s\",\"isInverted\":%s,\"smallest\":%g,", kinds[flame->kind],
            flame->is_inverted ? "true" : "false", fmin(selection->smallest, 1));
    write_stacks(packing.json, selection, &data.numbers);
    fputs(",\"types\":[", packing.json);
    for (uint32_t i = 0; i < flame->type_count; i++) {
        fputs(i > 0 ? "," : "", packing.json);
        write_type(packing.json, selection, i);
    }
    fputs("]}", packing.json);
    data.packed = packed_finish(&packing);
    return data;
}

struct flame_data flame_data_make(const struct flame *flame) {
    struct selection selection = {flame};
    FOR_EACH (stack, flame->stacks) {
        for (uint32_t i = 0; i < flame->type_count; i++) {
            selection.wholes[i] += flame_width(&flame_values(flame, stack)[i]);
        }
    }
    struct flame_data data = {0};
    for (size_t count = flame->stacks.count; !data.packed;) {
        progress_show("Packing", "the stacks", 0, 0);
        selection.entries.count = selection.values.count = selection.frame_count = 0;
        if (count > 0) {
            select_calls(&selection, flame->stacks.items, flame->stacks.items + count, 0);
        }
        if (selection.frame_count <= MOST_FRAMES) {
            data = pack(&selection);
        }
        if (data.packed && strlen(data.packed) > MOST_PACKED_BYTES) {
            flame_data_free(&data);
        }
        /* Past 1 there is just one entry, so this ends. */
        selection.smallest = fmax(2 * selection.smallest, 0.25 / (double)(count + 1));
    }
    free(selection.entries.items);
    free(selection.values.items);
    return data;
}

void flame_data_free(struct flame_data *data) {
    free(data->packed);
    keyed_free(&data->numbers);
    *data = (struct flame_data){0};
}

const char *flame_data_path(const struct flame_data *data, const struct stack *stack,
                            uint32_t depth) {
    enum { LONGEST_STEP = sizeof " 4294967295" };
    char *text = NEW(char, (size_t)stack->depth *LONGEST_STEP + 1);
    char *end = text;
    for (uint32_t i = stack->depth; i-- > depth;) {
        const char *function = stack_store_frame(stack, i)->function;
        uint32_t number = keyed_find(&data->numbers, &function, sizeof function);
        if (number == KEYED_ABSENT) {
            break;
        }
        end += snprintf(end, LONGEST_STEP, "%s%u", end == text ? "" : " ", number);
    }
    const char *path = temp_copy(text);
    free(text);
    return path;
}

static size_t takes_no_room(const char *function) {
    (void)function;
    return 0;
}

double flame_data_largest_change(const struct flame *flame, uint32_t type) {
    if (flame->kind == FLAME_OF_SIZES) {
        return 0;
    }
    struct flame_limits limits = {FLAME_DATA_VISIBLE_SHARE, PROFILE_DEEPEST_STACK, 0,
                                  takes_no_room};
    box_vector boxes = flame_lay_out(flame, type, &limits);
    double largest = 0;
    FOR_EACH (box, boxes) {
        largest = fmax(largest, fabs((double)box->sum.value - (double)box->sum.base));
    }
    free(boxes.items);
    return largest;
}

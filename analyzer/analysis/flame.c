#include "analysis/flame.h"

#include <math.h>
#include <string.h>

static int by_functions(const void *one, const void *other) {
    const struct flame_stack *first = one;
    const struct flame_stack *second = other;
    for (uint32_t level = 0; level < first->stack.depth && level < second->stack.depth; level++) {
        if (flame_function(first, level) != flame_function(second, level)) {
            return strcmp(flame_function(first, level), flame_function(second, level));
        }
    }
    return COMPARE(first->stack.depth, second->stack.depth);
}

void flame_add_value(struct flame_value *sum, const struct flame_value *part) {
    sum->value = SUM(sum->value, part->value);
    sum->base = SUM(sum->base, part->base);
    sum->variance += part->variance;
    sum->waiting = SUM(sum->waiting, part->waiting);
}

double flame_width(const struct flame_value *value) {
    return fmax(fabs((double)value->value), fabs((double)value->base));
}

/* A stack that many dumps have is listed only once. Those of a view that stays take no more memory
 * than it does, and are left for the sort to merge. */
static struct flame_value *values_for(struct flame *flame, struct stack stack) {
    struct flame_stack listed = {stack, (uint32_t)flame->stacks.count, flame->is_inverted};
    if (stack.view == &flame->store.view) {
        uint32_t number = keyed_add(&flame->numbers, &stack.frames, sizeof(uint32_t *));
        if (number < flame->runs.count) {
            return flame_values(flame, &flame->stacks.items[flame->runs.items[number]]);
        }
        VECTOR_PUSH(flame->runs, listed.number);
    }
    VECTOR_PUSH(flame->stacks, listed);
    VECTOR_EXTEND(flame->values, flame->stacks.count * flame->type_count);
    return flame_values(flame, &listed);
}

void flame_add(struct flame *flame, const struct view *view, bool is_base) {
    struct measure measures[PROFILE_MOST_TYPES];
    for (uint32_t i = 0; i < flame->type_count; i++) {
        measures[i] = estimate_measure(view, flame->types[i].type);
    }
    FOR_EACH (row, view->rows) {
        struct flame_value *values = NULL;
        bool is_waiting = flame->kind == FLAME_OF_SIZES && view_is_waiting(row);
        flame->has_waiting |= is_waiting;
        for (uint32_t i = 0; i < flame->type_count; i++) {
            struct estimate part = estimate_of_row(row, measures[i]);
            if (part.value == 0) {
                continue;
            }
            if (!values) {
                values = values_for(flame, stack_store_keep(&flame->store, view, row, NULL));
            }
            flame_add_value(&values[i], &(struct flame_value){
                                            is_base ? 0 : part.value, is_base ? part.value : 0,
                                            part.variance, is_waiting ? part.value : 0});
        }
    }
}

void flame_finish(struct flame *flame) {
    VECTOR_SORT(flame->stacks, by_functions);
    size_t kept = 0;
    FOR_EACH (stack, flame->stacks) {
        struct flame_stack *last = kept > 0 ? &flame->stacks.items[kept - 1] : NULL;
        if (!last || by_functions(last, stack) != 0) {
            flame->stacks.items[kept++] = *stack;
            continue;
        }
        for (uint32_t i = 0; i < flame->type_count; i++) {
            flame_add_value(&flame_values(flame, last)[i], &flame_values(flame, stack)[i]);
        }
    }
    flame->stacks.count = kept;
}

void flame_scale_base(struct flame *flame, uint32_t type, double factor) {
    FOR_EACH (stack, flame->stacks) {
        struct flame_value *value = &flame_values(flame, stack)[type];
        double base = fabs((double)value->base);
        /* The variance is split between the two as their bytes are. */
        double share = base > 0 ? base / (base + fabs((double)value->value)) : 0;
        value->variance *= 1 + share * (factor * factor - 1);
        value->base = estimate_round((double)value->base * factor);
    }
}

void flame_free(struct flame *flame) {
    stack_store_free(&flame->store);
    keyed_free(&flame->numbers);
    free(flame->runs.items);
    free(flame->values.items);
    free(flame->stacks.items);
}

struct layout {
    const struct flame *flame;
    uint32_t type;
    const struct flame_limits *limits;
    box_vector boxes;
    double whole;
    size_t bytes;
};

static const struct flame_value *value_of(const struct layout *layout,
                                          const struct flame_stack *stack) {
    return &flame_values(layout->flame, stack)[layout->type];
}

/* The stacks from `first` to `end` share their first `level` frames. Returns the box's width. */
static double add_box(struct layout *layout, const struct flame_stack *first,
                      const struct flame_stack *end, uint32_t level, double left) {
    struct flame_box box = {level > 0 ? flame_function(first, level - 1) : "all", level, left};
    for (const struct flame_stack *stack = first; stack < end; stack++) {
        box.width += flame_width(value_of(layout, stack)) / layout->whole;
        flame_add_value(&box.sum, value_of(layout, stack));
    }
    if ((level > 0 && box.width < layout->limits->narrowest) || level > layout->limits->deepest) {
        return box.width;
    }
    layout->bytes += layout->limits->size_of(box.function);
    VECTOR_PUSH(layout->boxes, box);
    for (first += first->stack.depth == level;
         first < end && layout->bytes <= layout->limits->most_bytes;) {
        const struct flame_stack *child = first;
        while (first < end && flame_function(first, level) == flame_function(child, level)) {
            first++;
        }
        left += add_box(layout, child, first, level + 1, left);
    }
    return box.width;
}

box_vector flame_lay_out(const struct flame *flame, uint32_t type, struct flame_limits *limits) {
    struct layout layout = {flame, type, limits};
    FOR_EACH (stack, flame->stacks) {
        layout.whole += flame_width(value_of(&layout, stack));
    }
    while (layout.whole > 0) {
        add_box(&layout, flame->stacks.items, flame->stacks.items + flame->stacks.count, 0, 0);
        if (layout.bytes <= limits->most_bytes || limits->deepest == 0) {
            break;
        }
        layout.boxes.count = layout.bytes = 0;
        limits->narrowest *= 2;
        limits->deepest /= 2;
    }
    return layout.boxes;
}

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

static void add_values(struct flame_stack *sum, const struct flame_stack *part) {
    sum->value = SUM(sum->value, part->value);
    sum->base_value = SUM(sum->base_value, part->base_value);
}

/* A stack that many dumps have is listed only once. Those of a view that stays take no more memory
 * than it does, and are left for the sort to merge. */
static void add_stack(struct flame *flame, struct flame_stack stack) {
    if (stack.stack.view == &flame->store->view) {
        uint32_t number = keyed_add(&flame->numbers, &stack.stack.frames, sizeof(uint32_t *));
        if (number < flame->places.count) {
            add_values(&flame->stacks.items[flame->places.items[number]], &stack);
            return;
        }
        VECTOR_PUSH(flame->places, flame->stacks.count);
    }
    VECTOR_PUSH(flame->stacks, stack);
}

void flame_add(struct flame *flame, const struct view *view, bool is_base) {
    flame->has_base |= is_base;
    struct measure measure = estimate_measure(view, flame->type.type);
    FOR_EACH (row, view->rows) {
        int64_t value = estimate_of_row(row, measure).value;
        if (value != 0) {
            add_stack(flame, (struct flame_stack){stack_store_keep(flame->store, view, row, NULL),
                                                  is_base ? 0 : value, is_base ? value : 0});
        }
    }
}

void flame_finish(struct flame *flame) {
    keyed_free(&flame->numbers);
    free(flame->places.items);
    VECTOR_SORT(flame->stacks, by_functions);
    size_t kept = 0;
    FOR_EACH (stack, flame->stacks) {
        struct flame_stack *last = kept > 0 ? &flame->stacks.items[kept - 1] : NULL;
        if (last && by_functions(last, stack) == 0) {
            add_values(last, stack);
        } else {
            flame->stacks.items[kept++] = *stack;
        }
    }
    flame->stacks.count = kept;
}

static double width_of(const struct flame_stack *stack) {
    return fmax(fabs((double)stack->value), fabs((double)stack->base_value));
}

struct layout {
    box_vector boxes;
    double whole;
    const struct flame_limits *limits;
    size_t bytes;
};

/* The stacks from `first` to `end` share their outermost `level` frames. */
static void add_box(struct layout *layout, const struct flame_stack *first,
                    const struct flame_stack *end, uint32_t level, double left) {
    struct flame_box box = {
        level > 0 ? flame_function(first, level - 1) : "all", level, left, 0, 0, 0};
    for (const struct flame_stack *stack = first; stack < end; stack++) {
        box.width += width_of(stack) / layout->whole;
        box.value += (double)stack->value;
        box.base_value += (double)stack->base_value;
    }
    if ((level > 0 && box.width < layout->limits->narrowest) || level > layout->limits->deepest) {
        return;
    }
    layout->bytes += layout->limits->size_of(box.function);
    VECTOR_PUSH(layout->boxes, box);
    for (first += first->stack.depth == level;
         first < end && layout->bytes <= layout->limits->most_bytes;) {
        const struct flame_stack *child = first;
        double child_left = left;
        for (; first < end && flame_function(first, level) == flame_function(child, level);
             first++) {
            left += width_of(first) / layout->whole;
        }
        add_box(layout, child, first, level + 1, child_left);
    }
}

box_vector flame_lay_out(const struct flame *flame, struct flame_limits *limits) {
    struct layout layout = {.limits = limits};
    FOR_EACH (stack, flame->stacks) {
        layout.whole += width_of(stack);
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

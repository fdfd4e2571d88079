#include "analysis/flame.h"

#include <math.h>
#include <string.h>

static int by_functions(const void *one, const void *other) {
    const struct flame_stack *first = one;
    const struct flame_stack *second = other;
    for (uint32_t level = 0; level < first->row->depth && level < second->row->depth; level++) {
        if (flame_function(first, level) != flame_function(second, level)) {
            return strcmp(flame_function(first, level), flame_function(second, level));
        }
    }
    return COMPARE(first->row->depth, second->row->depth);
}

static void add_view(struct flame *flame, const struct view *view, bool is_base) {
    struct measure measure = estimate_measure(view, flame->type.type);
    FOR_EACH (row, view->rows) {
        int64_t value = estimate_of_row(row, measure).value;
        if (value != 0) {
            VECTOR_PUSH(flame->stacks, {view, row, is_base ? 0 : value, is_base ? value : 0});
        }
    }
}

struct flame flame_collect(const series_vector *processes, const struct view *base,
                           struct value_type type) {
    struct flame flame = {.type = type, .has_base = base != NULL};
    FOR_EACH (process, *processes) {
        add_view(&flame, series_latest(process), false);
    }
    if (base) {
        add_view(&flame, base, true);
    }
    VECTOR_SORT(flame.stacks, by_functions);
    size_t kept = 0;
    FOR_EACH (stack, flame.stacks) {
        struct flame_stack *last = kept > 0 ? &flame.stacks.items[kept - 1] : NULL;
        if (last && by_functions(last, stack) == 0) {
            last->value = SUM(last->value, stack->value);
            last->base_value = SUM(last->base_value, stack->base_value);
        } else {
            flame.stacks.items[kept++] = *stack;
        }
    }
    flame.stacks.count = kept;
    return flame;
}

static double width_of(const struct flame_stack *stack) {
    return fmax(fabs((double)stack->value), fabs((double)stack->base_value));
}

struct layout {
    box_vector boxes;
    double whole, narrowest;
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
    if (box.width < layout->narrowest) {
        return;
    }
    VECTOR_PUSH(layout->boxes, box);
    for (first += first->row->depth == level; first < end;) {
        const struct flame_stack *child = first;
        double child_left = left;
        for (; first < end && flame_function(first, level) == flame_function(child, level);
             first++) {
            left += width_of(first) / layout->whole;
        }
        add_box(layout, child, first, level + 1, child_left);
    }
}

box_vector flame_lay_out(const struct flame *flame, double narrowest) {
    struct layout layout = {.narrowest = narrowest};
    FOR_EACH (stack, flame->stacks) {
        layout.whole += width_of(stack);
    }
    if (layout.whole > 0) {
        add_box(&layout, flame->stacks.items, flame->stacks.items + flame->stacks.count, 0, 0);
    }
    return layout.boxes;
}

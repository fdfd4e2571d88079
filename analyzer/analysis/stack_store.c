#include "analysis/stack_store.h"

static uint32_t keep_frame(struct stack_store *store, const struct frame *frame, bool mark) {
    const struct {
        struct frame frame;
        uint64_t mark;
    } key = {*frame, mark};
    uint32_t number = keyed_add(&store->frame_numbers, &key, sizeof key);
    if (number == store->view.frames.count) {
        VECTOR_PUSH(store->view.frames, *frame);
        VECTOR_PUSH(store->marks, mark);
    }
    return number;
}

struct stack stack_store_keep(struct stack_store *store, const struct view *view,
                              const struct row *row, const bool *marks) {
    if (view_stays(view)) {
        return (struct stack){view, row->frames, row->depth};
    }
    if (store->visit != view->visit) {
        store->visit = view->visit;
        store->view.strings = view->strings;
        store->view.shown_depth = view->shown_depth;
        store->renumbered.count = 0;
    }
    VECTOR_EXTEND(store->renumbered, view->frames.count);
    VECTOR_EXTEND(store->scratch, row->depth);
    for (uint32_t depth = 0; depth < row->depth; depth++) {
        uint32_t frame = row->frames[depth];
        uint32_t *number = &store->renumbered.items[frame];
        if (*number == 0) {
            *number = 1 + keep_frame(store, &view->frames.items[frame], marks && marks[frame]);
        }
        store->scratch.items[depth] = *number - 1;
    }
    return (struct stack){
        &store->view,
        keyed_add_copy(&store->stacks, store->scratch.items, row->depth * sizeof *row->frames),
        row->depth};
}

void stack_store_free(struct stack_store *store) {
    view_free(&store->view);
    keyed_free(&store->frame_numbers);
    keyed_free(&store->stacks);
    free(store->marks.items);
    free(store->renumbered.items);
    free(store->scratch.items);
}

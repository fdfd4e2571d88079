#include "analysis/suppressor.h"

#include "symbols/demangle.h"

static bool matches(struct suppressor *suppressor, const char *text, bool is_symbol) {
    const uintptr_t key[] = {(uintptr_t)text, is_symbol};
    uint32_t number = keyed_add(&suppressor->texts, key, sizeof key);
    if (number == suppressor->matches.count) {
        VECTOR_PUSH(
            suppressor->matches,
            suppressions_match(suppressor->suppressions, is_symbol ? demangle_full(text) : text));
    }
    return suppressor->matches.items[number];
}

bool suppressor_matches_frame(struct suppressor *suppressor, const struct frame *frame) {
    return matches(suppressor, frame->function, false) || matches(suppressor, frame->file, false) ||
           matches(suppressor, frame->library, false) || matches(suppressor, frame->symbol, true);
}

bool *suppressor_rows(struct suppressor *suppressor, const struct view *view) {
    bool *frames = NEW(bool, view->frames.count);
    bool *rows = NEW(bool, view->rows.count);
    if (suppressor->suppressions->patterns.count > 0) {
        for (size_t i = 0; i < view->frames.count; i++) {
            frames[i] = suppressor_matches_frame(suppressor, &view->frames.items[i]);
        }
        for (size_t i = 0; i < view->rows.count; i++) {
            const struct row *row = &view->rows.items[i];
            for (uint32_t depth = 0; depth < row->depth + row->hidden_depth; depth++) {
                rows[i] |= frames[row->frames[depth]];
            }
        }
    }
    free(frames);
    return rows;
}

void suppressor_drop_rows(struct suppressor *suppressor, struct view *view) {
    bool *rows = suppressor_rows(suppressor, view);
    view->suppressed_samples = NEW(bool, view->profile->samples.count);
    size_t kept = 0;
    for (size_t i = 0; i < view->rows.count; i++) {
        view->suppressed_samples[view_sample_of(view, &view->rows.items[i])] = rows[i];
        if (!rows[i]) {
            view->rows.items[kept++] = view->rows.items[i];
        }
    }
    view->rows.count = kept;
    free(rows);
}

void suppressor_free(struct suppressor *suppressor) {
    keyed_free(&suppressor->texts);
    free(suppressor->matches.items);
}

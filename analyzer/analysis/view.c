#include "analysis/view.h"

const struct label *view_label(const struct view *view, const struct row *row,
                               const char *own_key) {
    const struct sample *sample = &view->profile->samples.items[view_sample_of(view, row)];
    for (uint32_t i = sample->label_count; i-- > 0;) {
        const struct label *label = &view->profile->labels.items[sample->first_label + i];
        if (label->key == own_key) {
            return label;
        }
    }
    return NULL;
}

int64_t view_label_number(const struct view *view, const struct row *row, const char *key) {
    const struct label *label =
        view_label(view, row, string_pool_find(&view->profile->strings, key));
    return label ? label->number : 0;
}

void view_free(struct view *view) {
    free(view->suppressed_samples);
    free(view->frames.items);
    free(view->stacks.items);
    free(view->rows.items);
}

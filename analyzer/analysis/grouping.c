#include "analysis/grouping.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

uint32_t grouping_add(struct grouping *grouping, const struct frame *frame) {
    enum grain grain = grouping->grain;
    struct frame key = {grain <= GRAIN_LINE || grouping_is_of_threads(grain) ? frame->function
                                                                             : EMPTY_STRING,
                        grain == GRAIN_LINE || grain == GRAIN_FILE ? frame->file : EMPTY_STRING,
                        grain == GRAIN_LIBRARY ? frame->library : EMPTY_STRING,
                        grain == GRAIN_LINE ? frame->line : 0, EMPTY_STRING};
    struct frame group = key;
    /* Python's modules are full of functions of one name, such as __init__. The directory is left
     * out, since it may change from one release of a program to the next. */
    if (grain == GRAIN_FUNCTION && frame->library && strcmp(frame->library, VIEW_PYTHON) == 0) {
        const char *name = text_base_name(frame->file);
        key.line = (int64_t)hash_bytes(0, name, strlen(name));
        group.file = frame->file;
    }
    uint32_t number = keyed_add(&grouping->numbers, &key, sizeof key);
    if (number == grouping->groups.count) {
        VECTOR_PUSH(grouping->groups, group);
    }
    return number;
}

uint32_t grouping_add_thread(struct grouping *grouping, const struct row *row) {
    const char *name = grouping->grain == GRAIN_STATE  ? row->state
                       : grouping->grain == GRAIN_POOL ? row->thread.pool
                                                       : row->thread.name;
    return grouping_add(grouping, &(struct frame){name ? name : EMPTY_STRING});
}

uint32_t *grouping_of_frames(struct grouping *grouping, const struct view *view) {
    uint32_t *groups = NEW(uint32_t, view->frames.count);
    for (size_t i = 0; i < view->frames.count; i++) {
        groups[i] = grouping_add(grouping, &view->frames.items[i]);
    }
    return groups;
}

void grouping_free(struct grouping *grouping) {
    keyed_free(&grouping->numbers);
    free(grouping->groups.items);
}

const char *grouping_grain_name(enum grain grain) {
    static const char *const names[] = {"function", "line", "file", "library",
                                        "thread",   "pool", "state"};
    return names[grain];
}

const char *grouping_title(const struct frame *frame) {
    if (!*frame->function) {
        return *frame->file      ? frame->file
               : *frame->library ? frame->library
                                 : temp_copy("[unknown]");
    }
    if (*frame->file && frame->line == 0) {
        return temp_format("%s  %s", frame->function, text_base_name(frame->file));
    }
    return *frame->file ? temp_format("%s  %s:%" PRId64, frame->function,
                                      text_base_name(frame->file), frame->line)
                        : frame->function;
}

int grouping_compare(const struct frame *one, const struct frame *other) {
    int order = strcmp(one->function, other->function);
    order = order ? order : strcmp(one->file, other->file);
    order = order ? order : strcmp(one->library, other->library);
    return order ? order : COMPARE(one->line, other->line);
}

#include "render/json_parts.h"

#include "render/stack.h"
#include "support/progress.h"

#include <string.h>

/* This is about what a frame takes besides its names. */
#define FRAME_BYTES 96

static json_t *frame_object(const struct frame *frame) {
    json_t *object = json_pack("{ss}", "function", frame->function);
    if (*frame->file) {
        json_object_set_new(object, "file", json_string(frame->file));
    }
    if (frame->line != 0) {
        json_object_set_new(object, "line", json_integer(frame->line));
    }
    if (*frame->library) {
        json_object_set_new(object, "library", json_string(frame->library));
    }
    return object;
}

static size_t size_in_json(const struct frame *frame) {
    return FRAME_BYTES + strlen(frame->function) + strlen(frame->file) + strlen(frame->library);
}

struct json_stacks json_parts_begin_stacks(void) {
    return (struct json_stacks){.allowance.size_of = size_in_json};
}

void json_parts_expect_stack(struct json_stacks *stacks, const struct example *example) {
    struct stack part = stack_for_json(example);
    allowance_add(&stacks->allowance, &part);
}

static json_t *shared_frame(struct json_stacks *stacks, const struct frame *frame) {
    uint32_t number = keyed_add(&stacks->numbers, frame, sizeof *frame);
    if (number < stacks->frames.count) {
        return json_incref(stacks->frames.items[number]);
    }
    VECTOR_PUSH(stacks->frames, frame_object(frame));
    return stacks->frames.items[number];
}

json_t *json_parts_stack(struct json_stacks *stacks, const struct example *example) {
    struct stack part = stack_for_json(example);
    struct gap gap = allowance_gap(&stacks->allowance, &part);
    json_t *frames = json_array();
    for (uint32_t depth = 0; depth < part.depth; depth++) {
        if (depth == gap.first && gap.first < gap.end) {
            json_array_append_new(frames,
                                  json_pack("{sssI}", "function", allowance_describe(gap),
                                            "frames_cut", (json_int_t)(gap.end - gap.first)));
            depth = gap.end;
        }
        if (json_array_append_new(frames, shared_frame(stacks, stack_store_frame(&part, depth))) !=
            0) {
            memory_exhausted();
        }
    }
    return frames;
}

void json_parts_free_stacks(struct json_stacks *stacks) {
    keyed_free(&stacks->numbers);
    free(stacks->frames.items);
}

json_t *json_parts_interval(const struct estimate *estimate) {
    struct interval bounds = estimate_interval(estimate, ESTIMATE_Z_95);
    return json_pack("[II]", (json_int_t)estimate_round(bounds.low),
                     (json_int_t)estimate_round(bounds.high));
}

void json_parts_add_site(json_t *sites, const struct frame *where, json_t *figures) {
    json_t *site = frame_object(where);
    if (!figures || json_object_update_new(site, figures) != 0 ||
        json_array_append_new(sites, site) != 0) {
        memory_exhausted();
    }
}

void json_parts_print(json_t *document) {
    if (!document) {
        memory_exhausted();
    }
    progress_clear();
    json_dumpf(document, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(document);
}

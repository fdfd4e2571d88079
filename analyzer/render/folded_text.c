#include "render/folded_text.h"

#include "render/allowance.h"
#include "support/error.h"

#include <inttypes.h>
#include <string.h>

static size_t size_when_folded(const struct frame *frame) {
    return strlen(frame->function) + 1;
}

static void write_name(FILE *out, const char *name) {
    for (const char *separator; (separator = strchr(name, ';')); name = separator + 1) {
        fprintf(out, "%.*s,", (int)(separator - name), name);
    }
    fputs(name, out);
}

static void write_frames(FILE *out, const struct flame_stack *stack, struct gap gap,
                         size_t *cut_count) {
    uint32_t depth = stack->stack.depth;
    uint32_t gap_level = stack->is_inverted ? gap.first : depth - gap.end;
    for (uint32_t level = 0; level < depth; level++) {
        fputs(level > 0 ? ";" : "", out);
        if (level == gap_level && gap.first < gap.end) {
            /* The number keeps stacks apart that differ only in what is cut. */
            fprintf(out, "%s #%zu;", allowance_describe(gap), ++*cut_count);
            level += gap.end - gap.first;
        }
        write_name(out, flame_function(stack, level));
    }
}

void folded_text_write(FILE *out, const struct flame *flame) {
    struct allowance allowance = {.size_of = size_when_folded};
    FOR_EACH (stack, flame->stacks) {
        allowance_add(&allowance, &stack->stack);
    }
    allowance_settle(&allowance);
    size_t cut_count = 0;
    FOR_EACH (stack, flame->stacks) {
        write_frames(out, stack, allowance_gap(&allowance, &stack->stack), &cut_count);
        if (flame->kind == FLAME_OF_PAIR) {
            fprintf(out, " %" PRId64, flame_values(flame, stack)->base);
        }
        fprintf(out, " %" PRId64 "\n", flame_values(flame, stack)->value);
    }
    if (cut_count > 0) {
        error_warn("stacks that were too long have lost frames from their middles: %zu", cut_count);
    }
}

#include "render/allowance.h"

/* The library records 1,024 frames at most, and those of real programs fit in this. */
#define MOST_FOR_ONE_STACK ((size_t)1 << 20)
/* All stacks together may take the first amount, and the second for each of them. */
#define MOST_FOR_ALL ((size_t)32 << 20)
#define USUAL_STACK ((size_t)16 << 10)

/* Takes frames from both ends in turn. `size` gets what they come to. */
static struct gap fit(const struct allowance *allowance, const struct stack *stack, size_t room,
                      size_t *size) {
    struct gap gap = {0, stack->depth};
    *size = 0;
    for (uint32_t taken = 0; gap.first < gap.end; taken++) {
        bool is_inner = taken % 2 == 0;
        *size += allowance->size_of(stack_store_frame(stack, is_inner ? gap.first : gap.end - 1));
        if (*size > room && taken >= 2) {
            break;
        }
        gap.first += is_inner;
        gap.end -= !is_inner;
    }
    return gap;
}

void allowance_add(struct allowance *allowance, const struct stack *stack) {
    size_t size;
    fit(allowance, stack, MOST_FOR_ONE_STACK, &size);
    VECTOR_PUSH(allowance->sizes, size);
}

static size_t total_of(const struct allowance *allowance) {
    size_t total = 0;
    FOR_EACH (size, allowance->sizes) {
        total += *size < allowance->per_stack ? *size : allowance->per_stack;
    }
    return total;
}

void allowance_settle(struct allowance *allowance) {
    allowance->per_stack = MOST_FOR_ONE_STACK;
    while (total_of(allowance) > MOST_FOR_ALL + allowance->sizes.count * USUAL_STACK) {
        allowance->per_stack /= 2;
    }
    free(allowance->sizes.items);
}

struct gap allowance_gap(const struct allowance *allowance, const struct stack *stack) {
    return fit(allowance, stack, allowance->per_stack, &(size_t){0});
}

const char *allowance_describe(struct gap gap) {
    uint32_t count = gap.end - gap.first;
    return temp_format("[%u frame%s cut]", count, count == 1 ? "" : "s");
}

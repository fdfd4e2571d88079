#include "stacks/walk.h"

#include "base/compiler.h"
#include "stacks/frame_search.h"
#include "stacks/step.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

/* The code at a file's entry point is shorter than this. */
#define ENTRY_SIZE 64
#define MOST_GUESSES 8
/* This is the place of orig_rax among the registers that ptrace gives. */
#define X86_CALL_NUMBER 15

struct walker {
    struct walk *walk;
    struct code_map *map;
    struct stack_view *stack;
};

static enum walk_end walk_on(const struct walker *walker, struct cpu_state state, enum step last);

/* Takes the first frame pointer from which the rest of the stack is whole. */
static enum walk_end walk_on_by_search(const struct walker *walker, const struct cpu_state *state,
                                       Dwarf_Frame *rule, uint64_t function) {
    struct walk *walk = walker->walk;
    struct frame_search search = frame_search_begin(walker->map, walker->stack, function,
                                                    state->values[CPU_IP], state->values[CPU_SP]);
    uint32_t depth = walk->depth;
    uint64_t place;
    for (int i = 0; i < MOST_GUESSES && (place = frame_search_next(&search)) != 0; i++) {
        struct cpu_state guess = *state;
        cpu_state_set(&guess, CPU_FP, place);
        enum step step = rule ? step_by_rule(&guess, rule, walker->stack)
                              : step_by_frame_pointer(&guess, walker->stack);
        enum walk_end end = step == STEP_CALL && cpu_state_has(&guess, CPU_FP)
                                ? walk_on(walker, guess, step)
                                : WALK_LOST;
        if (end != WALK_LOST) {
            return end;
        }
        walk->depth = depth;
    }
    return WALK_LOST;
}

static enum walk_end walk_on(const struct walker *walker, struct cpu_state state, enum step last) {
    struct walk *walk = walker->walk;
    for (bool has_guessed = false; walk->depth < FRAME_MAX_DEPTH;) {
        uint64_t address = state.values[CPU_IP] - (last == STEP_CALL);
        uint64_t within;
        struct code_file *file = code_map_find(walker->map, address, &within);
        if (!file) {
            return WALK_LOST;
        }
        walk->addresses[walk->depth] = address;
        walk->frames[walk->depth++] = FRAME_MAKE(file->module.id, within);
        Dwarf_Frame *rule = code_file_rule(file, within);
        bool ends_chain = has_guessed && state.values[CPU_FP] == 0;
        if (!rule && (ends_chain || (file->entry != 0 && within - file->entry < ENTRY_SIZE))) {
            return WALK_LIKELY_WHOLE;
        }
        has_guessed = !rule;
        last = rule ? step_by_rule(&state, rule, walker->stack)
                    : step_by_frame_pointer(&state, walker->stack);
        if (last == STEP_SIGNAL) {
            walk->is_in_handler = true;
            walk->frames[walk->depth - 1] = FRAME_SIGNAL;
        } else if (last == STEP_NO_CALLER) {
            return WALK_WHOLE;
        } else if (last == STEP_FAILED && walker->stack->memory >= 0 &&
                   !cpu_state_has(&state, CPU_FP)) {
            uint64_t function = code_file_function(file, within);
            return walk_on_by_search(walker, &state, rule,
                                     function ? address - (within - function) : 0);
        } else if (last == STEP_FAILED) {
            return walker->stack->has_read_past_end ? WALK_CUT : WALK_LOST;
        }
    }
    return WALK_CUT;
}

void walk_stack(struct walk *walk, struct code_map *map, struct cpu_state state,
                struct stack_view *stack) {
    walk->depth = 0;
    walk->is_in_handler = false;
    walk->end = walk_on(&(struct walker){walk, map, stack}, state, STEP_SIGNAL);
}

bool walk_stopped_thread(struct walk *walk, struct code_map *map, pid_t thread) {
    static const int order[] = {CPU_PTRACE_ORDER};
    uint64_t words[COUNT_OF(order)] = {0};
    ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &(struct iovec){words, sizeof words});
    struct stack_view stack;
    stack_view_open(&stack, thread);
    walk_stack(walk, map, cpu_state_of(words, order, COUNT_OF(order)), &stack);
    stack_view_close(&stack);
    return CPU_MACHINE == EM_X86_64 && (int64_t)words[X86_CALL_NUMBER] >= 0;
}

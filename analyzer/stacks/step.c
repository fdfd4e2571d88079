#include "stacks/step.h"

#include "base/frame.h"

#include <dwarf.h>

#define MOST_OPERANDS 8

struct machine {
    const struct cpu_state *state;
    struct stack_view *stack;
    uint64_t frame_address; /* the CFA, which is the caller's stack pointer */
    uint64_t operands[MOST_OPERANDS];
    size_t count;
};

static bool push(struct machine *machine, uint64_t value) {
    if (machine->count == MOST_OPERANDS) {
        return false;
    }
    machine->operands[machine->count++] = value;
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset) {
    return cpu_state_has(machine->state, number) &&
           push(machine, machine->state->values[number] + offset);
}

static bool combine(struct machine *machine, uint8_t operation) {
    uint64_t right = machine->operands[--machine->count];
    uint64_t left = machine->operands[--machine->count];
    switch (operation) {
    case DW_OP_plus:
        return push(machine, left + right);
    case DW_OP_minus:
        return push(machine, left - right);
    case DW_OP_mul:
        return push(machine, left * right);
    case DW_OP_and:
        return push(machine, left & right);
    case DW_OP_shl:
        return push(machine, left << (right % 64));
    case DW_OP_ge:
        return push(machine, (int64_t)left >= (int64_t)right);
    default:
        return false;
    }
}

/* These are the operations that compilers, linkers, glibc and OpenSSL put into unwind tables. */
static bool execute(struct machine *machine, const Dwarf_Op *op) {
    uint8_t atom = op->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        return push(machine, (uint64_t)(atom - DW_OP_lit0));
    }
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        return push_register(machine, (uint64_t)(atom - DW_OP_breg0), op->number);
    }
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        return push(machine, op->number);
    }
    uint64_t *top = machine->count > 0 ? &machine->operands[machine->count - 1] : NULL;
    switch (atom) {
    case DW_OP_call_frame_cfa:
        return push(machine, machine->frame_address);
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_regx:
        return push_register(machine, op->number, 0);
    case DW_OP_plus_uconst:
        return top && (*top += op->number, true);
    case DW_OP_deref:
        return top && stack_view_load(machine->stack, *top, top);
    case DW_OP_drop:
        return top && (machine->count--, true);
    case DW_OP_stack_value:
        return true;
    default:
        return machine->count >= 2 && combine(machine, atom);
    }
}

static bool evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count, uint64_t *result) {
    machine->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!execute(machine, &ops[i])) {
            return false;
        }
    }
    return machine->count > 0 && (*result = machine->operands[machine->count - 1], true);
}

enum place { PLACE_NONE, PLACE_SAME, PLACE_UNREADABLE, PLACE_FOUND };

static enum place recover(struct machine *machine, Dwarf_Frame *rule, unsigned number,
                          uint64_t *value) {
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(rule, (int)number, room, &ops, &count) != 0) {
        return PLACE_UNREADABLE;
    }
    if (count == 0) {
        return ops ? PLACE_NONE : PLACE_SAME;
    }
    if (!evaluate(machine, ops, count, value)) {
        return PLACE_UNREADABLE;
    }
    uint64_t address = *value;
    if (ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx ||
        stack_view_load(machine->stack, address, value)) {
        return PLACE_FOUND;
    }
    /* The tables do not say when an epilogue has popped a register, and a copy begins above it. */
    return address < machine->state->values[CPU_SP] ? PLACE_SAME : PLACE_UNREADABLE;
}

static void recover_all(struct machine *machine, Dwarf_Frame *rule, uint64_t wanted,
                        struct cpu_state *caller) {
    for (; wanted != 0; wanted &= wanted - 1) {
        unsigned number = (unsigned)__builtin_ctzll(wanted);
        uint64_t value = 0;
        enum place place = recover(machine, rule, number, &value);
        /* libdw says of some registers that are left alone that they have no place. */
        if (place == PLACE_FOUND) {
            cpu_state_set(caller, number, value);
        } else if (place != PLACE_UNREADABLE && number != CPU_SP &&
                   cpu_state_has(machine->state, number)) {
            cpu_state_set(caller, number, machine->state->values[number]);
        }
    }
}

/* On Arm, the upper bits of a return address may hold a signature. */
static uint64_t without_signature(uint64_t address) {
    return CPU_MACHINE == EM_AARCH64 ? frame_address(address) : address;
}

enum step step_by_rule(struct cpu_state *state, Dwarf_Frame *rule, struct stack_view *stack) {
    struct machine machine = {state, stack};
    bool is_signal = false;
    int column = dwarf_frame_info(rule, NULL, NULL, &is_signal);
    Dwarf_Op *ops;
    size_t count;
    bool has_frame = dwarf_frame_cfa(rule, &ops, &count) == 0 &&
                     evaluate(&machine, ops, count, &machine.frame_address);
    uint64_t address = 0;
    enum place place = recover(&machine, rule, (unsigned)column, &address);
    if (place == PLACE_NONE) {
        return STEP_NO_CALLER;
    }
    if (place == PLACE_SAME && column != CPU_IP && cpu_state_has(state, (uint64_t)column)) {
        address = state->values[column];
        place = PLACE_FOUND;
    }
    if (!has_frame || place != PLACE_FOUND) {
        return STEP_FAILED;
    }
    struct cpu_state caller = {0};
    cpu_state_set(&caller, CPU_SP, machine.frame_address);
    recover_all(&machine, rule,
                is_signal ? (UINT64_C(1) << CPU_IP) - 1 : CPU_KEPT_BY_CALLS | UINT64_C(1) << CPU_SP,
                &caller);
    cpu_state_set(&caller, CPU_IP, without_signature(address));
    *state = caller;
    return is_signal ? STEP_SIGNAL : STEP_CALL;
}

enum step step_by_frame_pointer(struct cpu_state *state, struct stack_view *stack) {
    /* No frame is this large, so a pointer beyond it is some other value. */
    const uint64_t largest_frame = UINT64_C(1) << 20;
    uint64_t frame = state->values[CPU_FP];
    uint64_t outer;
    uint64_t address;
    if (!cpu_state_has(state, CPU_FP) || frame - state->values[CPU_SP] > largest_frame ||
        frame % sizeof frame != 0 || !stack_view_load(stack, frame, &outer) ||
        !stack_view_load(stack, frame + sizeof frame, &address)) {
        return STEP_FAILED;
    }
    *state = (struct cpu_state){0};
    cpu_state_set(state, CPU_FP, outer);
    cpu_state_set(state, CPU_SP, frame + 2 * sizeof frame);
    cpu_state_set(state, CPU_IP, without_signature(address));
    return STEP_CALL;
}

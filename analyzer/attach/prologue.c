#include "attach/prologue.h"

#include "support/memory.h"

#include <capstone/capstone.h>
#include <string.h>

static const uint8_t END_BRANCH[] = {0xf3, 0x0f, 0x1e, 0xfa};

enum { JUMP = 0xe9, CALL = 0xe8, INDIRECT_JUMP = 0x25, CONDITION_MASK = 0x0f };

struct mover {
    struct prologue *prologue;
    uint64_t to;
    csh decoder;
    cs_insn *instruction;
    uint64_t way_back;   /* of a call, or 0 */
    size_t way_back_use; /* where in the code the push of that ends */
    bool has_ended;      /* no instruction falls through to the next byte */
};

static void put(struct mover *mover, const void *bytes, size_t size) {
    memcpy(mover->prologue->code + mover->prologue->size, bytes, size);
    mover->prologue->size += size;
}

/* Sets the four bytes at `position` so that they lead to `target` from the end of the code so far.
 */
static bool aim(struct mover *mover, size_t position, uint64_t target) {
    int64_t distance = (int64_t)(target - mover->to - mover->prologue->size);
    int32_t short_distance = (int32_t)distance;
    memcpy(mover->prologue->code + position, &short_distance, sizeof short_distance);
    return short_distance == distance;
}

static bool put_branch(struct mover *mover, const uint8_t *opcode, size_t size, uint64_t target) {
    put(mover, opcode, size);
    mover->prologue->size += sizeof(int32_t);
    return aim(mover, mover->prologue->size - sizeof(int32_t), target);
}

/* Returns 0 unless it is a jump or a call to a fixed address. */
static uint64_t target_of(const struct mover *mover) {
    const cs_insn *instruction = mover->instruction;
    const cs_x86_op *operand = instruction->detail->x86.operands;
    bool branches = cs_insn_group(mover->decoder, instruction, CS_GRP_JUMP) ||
                    cs_insn_group(mover->decoder, instruction, CS_GRP_CALL) ||
                    cs_insn_group(mover->decoder, instruction, CS_GRP_BRANCH_RELATIVE);
    return branches && operand->type == X86_OP_IMM ? (uint64_t)operand->imm : 0;
}

static bool copy_instruction(struct mover *mover) {
    const cs_insn *instruction = mover->instruction;
    const cs_x86 *detail = &instruction->detail->x86;
    size_t start = mover->prologue->size;
    put(mover, instruction->bytes, instruction->size);
    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++) {
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
            int32_t distance = (int32_t)operand->mem.disp;
            size_t position = detail->encoding.disp_offset;
            return position + sizeof distance <= instruction->size &&
                   memcmp(instruction->bytes + position, &distance, sizeof distance) == 0 &&
                   aim(mover, start + position,
                       instruction->address + instruction->size + (uint64_t)distance);
        }
    }
    return true;
}

/* The callee returns straight into the function, whose unwind tables an exception needs. */
static bool move_call(struct mover *mover) {
    const cs_insn *instruction = mover->instruction;
    static const uint8_t indirect_call[] = {0xff, 0x15};
    put(mover, (uint8_t[]){0xff, 0x35, 0, 0, 0, 0}, 6); /* push way_back(%rip) */
    mover->way_back = instruction->address + instruction->size;
    mover->way_back_use = mover->prologue->size;
    if (instruction->bytes[0] == CALL) {
        return put_branch(mover, (uint8_t[]){JUMP}, 1, target_of(mover));
    }
    bool is_moved = memcmp(instruction->bytes, indirect_call, sizeof indirect_call) == 0 &&
                    copy_instruction(mover);
    mover->prologue->code[mover->way_back_use + 1] = INDIRECT_JUMP;
    return is_moved;
}

static bool move_instruction(struct mover *mover) {
    const cs_insn *instruction = mover->instruction;
    const uint8_t *opcode = instruction->detail->x86.opcode;
    uint64_t target = target_of(mover);
    mover->has_ended = instruction->id == X86_INS_JMP || instruction->id == X86_INS_RET ||
                       instruction->id == X86_INS_CALL;
    if (instruction->id == X86_INS_CALL) {
        return move_call(mover);
    }
    if (target == 0) {
        /* A thread that waits in the kernel goes back over its instruction. */
        return instruction->id != X86_INS_SYSCALL &&
               !cs_insn_group(mover->decoder, instruction, CS_GRP_INT) && copy_instruction(mover);
    }
    if (instruction->id == X86_INS_JMP) {
        return put_branch(mover, (uint8_t[]){JUMP}, 1, target);
    }
    bool is_long = opcode[0] == 0x0f;
    uint8_t condition = opcode[is_long] & CONDITION_MASK;
    return opcode[is_long] - condition == (is_long ? 0x80 : 0x70) &&
           put_branch(mover, (uint8_t[]){0x0f, 0x80 | condition}, 2, target);
}

static const char *move_start(struct mover *mover, const uint8_t *bytes, size_t size) {
    struct prologue *prologue = mover->prologue;
    uint64_t address = prologue->site;
    uint64_t end = address + size;
    size += PROLOGUE_LOOK_AHEAD;
    while (address < prologue->site + PROLOGUE_JUMP_SIZE) {
        bool is_inside = address < end;
        size_t offset = address - prologue->site;
        if (!cs_disasm_iter(mover->decoder, &bytes, &size, &address, mover->instruction)) {
            return "it begins with an unknown instruction";
        }
        bool is_breakpoint = mover->instruction->id == X86_INS_INT3;
        if (mover->has_ended || !is_inside) {
            if (!mover->has_ended || (!is_breakpoint && mover->instruction->id != X86_INS_NOP)) {
                return "it is too short";
            }
            continue;
        }
        prologue->places[offset] = (uint8_t)prologue->size;
        if (!move_instruction(mover)) {
            return is_breakpoint ? "a debugger or a uprobe has a breakpoint on it"
                                 : "it begins with an instruction that cannot be moved";
        }
    }
    if (mover->way_back != 0) {
        int32_t distance = (int32_t)(prologue->size - mover->way_back_use);
        memcpy(prologue->code + mover->way_back_use - sizeof distance, &distance, sizeof distance);
        put(mover, &mover->way_back, sizeof mover->way_back);
    }
    return mover->has_ended || put_branch(mover, (uint8_t[]){JUMP}, 1, address)
               ? NULL
               : "there is no free address near it";
}

static bool branches_into_jump(struct mover *mover, const uint8_t *bytes, size_t size) {
    uint64_t address = mover->prologue->site;
    while (size > 0) {
        if (!cs_disasm_iter(mover->decoder, &bytes, &size, &address, mover->instruction)) {
            /* A decoder soon finds its way back to the true instructions. */
            bytes++, address++, size--;
        } else if (target_of(mover) - mover->prologue->site - 1 < PROLOGUE_JUMP_SIZE - 1) {
            return true;
        }
    }
    return false;
}

const char *prologue_move(struct prologue *prologue, const uint8_t *bytes, size_t size,
                          uint64_t from, uint64_t to) {
    size_t kept = size > sizeof END_BRANCH && memcmp(bytes, END_BRANCH, sizeof END_BRANCH) == 0
                      ? sizeof END_BRANCH
                      : 0;
    *prologue = (struct prologue){from + kept};
    struct mover mover = {prologue, to};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &mover.decoder) != CS_ERR_OK) {
        return "this build of Capstone cannot decode it";
    }
    cs_option(mover.decoder, CS_OPT_DETAIL, CS_OPT_ON);
    if (!(mover.instruction = cs_malloc(mover.decoder))) {
        memory_exhausted();
    }
    const char *obstacle = branches_into_jump(&mover, bytes + kept, size - kept)
                               ? "it loops back into its first instructions"
                               : move_start(&mover, bytes + kept, size - kept);
    cs_free(mover.instruction, 1);
    cs_close(&mover.decoder);
    return obstacle;
}

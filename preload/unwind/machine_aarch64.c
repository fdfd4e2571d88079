#include "unwind/machine.h"

#include "base/system.h"

/* Returns 0, which is no instruction, if the address cannot be read. */
static uint32_t instruction_at(uintptr_t address) {
    return address % 4 == 0 && system_is_readable(address) ? *(const uint32_t *)address : 0;
}

bool machine_follows_call(uintptr_t ip) {
    uint32_t instruction = instruction_at(ip - 4);
    bool is_direct = instruction >> 26 == 0x25;
    /* This matches blr, and its forms that authenticate. */
    bool is_indirect = (instruction & 0xfefff000) == 0xd63f0000;
    return is_direct || is_indirect;
}

struct rule machine_signal_rule(uintptr_t ip) {
    const uint32_t choose_sigreturn = 0xd2801168;
    const uint32_t call_kernel = 0xd4000001;
    /* On the stack lie a siginfo_t and a ucontext_t, with x0 to x30, SP and IP in that. */
    enum { REGISTERS = 128 + 184, FP = 29, SP = 31, IP = 32 };
    if (instruction_at(ip) != choose_sigreturn || instruction_at(ip + 4) != call_kernel) {
        return (struct rule){0};
    }
    return (struct rule){.kind = RULE_SIGNAL,
                         .cfa_offset = REGISTERS + 8 * SP,
                         .fp_offset = REGISTERS + 8 * FP,
                         .ip_slot = REGISTERS / 8 + IP,
                         .saves_at_base = true,
                         .fp_saved = true};
}

/* Returns the operands of a DWARF instruction: a digit is so many bytes, n a number of any length,
 * and b a block. */
static const char *operands_of(uint8_t opcode) {
    enum { SAVE_AT_OFFSET = 2, ARGUMENTS_SIZE = 0x2e, NEGATIVE_OFFSET = 0x2f };
    static const char standard[][3] = {"",   "4",  "1",  "2", "4",  "nn", "n", "n",
                                       "n",  "nn", "",   "",  "nn", "n",  "n", "b",
                                       "nb", "nn", "nn", "n", "nn", "nn", "nb"};
    if (opcode < sizeof standard / sizeof *standard) {
        return standard[opcode];
    }
    return opcode >> 6 == SAVE_AT_OFFSET || opcode == ARGUMENTS_SIZE ? "n"
           : opcode == NEGATIVE_OFFSET                               ? "nn"
                                                                     : "";
}

static uintptr_t skip_instruction(uintptr_t at, uintptr_t end) {
    for (const char *operand = operands_of(*(const uint8_t *)at++); *operand; operand++) {
        bool is_fixed = *operand <= '9';
        uint32_t number = 0;
        for (unsigned shift = 0, more = !is_fixed; more && at < end; shift += 7) {
            uint8_t byte = *(const uint8_t *)at++;
            number |= shift < 28 ? (uint32_t)(byte & 0x7f) << shift : 0;
            more = byte >> 7;
        }
        at += is_fixed ? (uint32_t)(*operand - '0') : *operand == 'b' ? number : 0;
    }
    return at;
}

/* Before 1.7, libunwind gives up at the instruction that marks a return address as signed. We strip
 * every return address anyway, so it becomes the zero that does nothing. */
uint64_t machine_filter_word(struct machine_instructions *instructions, uintptr_t address,
                             uint64_t word) {
    enum { NEGATE_SIGNED_STATE = 0x2d };
    if (address >= instructions->end || address + sizeof word <= instructions->start) {
        return word;
    }
    uintptr_t at = instructions->next <= address ? instructions->next : instructions->start;
    for (; at < address + sizeof word && at < instructions->end;
         at = skip_instruction(at, instructions->end)) {
        if (at <= address) {
            instructions->next = at;
        }
        if (at >= address && *(const uint8_t *)at == NEGATE_SIGNED_STATE) {
            word &= ~(UINT64_C(0xff) << 8 * (at - address));
        }
    }
    return word;
}

#include "symbols/call_sites.h"

#include <elf.h>

/* Returns the length of FF /2, a call through a register or memory, or 0 for anything else. */
static int x86_indirect_call_length(const uint8_t *code, const uint8_t *end) {
    int mode = code[1] >> 6;
    int base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2) {
        return 0;
    }
    bool has_index = mode != 3 && base == 4;
    base = has_index && code + 2 < end ? code[2] & 7 : base;
    int displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return 2 + has_index + displacement;
}

static bool ends_with_x86_call(const uint8_t *end) {
    for (int length = 2; length <= CALL_SITES_LONGEST; length++) {
        if (x86_indirect_call_length(end - length, end) == length) {
            return true;
        }
    }
    return end[-5] == 0xe8;
}

static bool ends_with_aarch64_call(const uint8_t *end) {
    uint32_t word =
        (uint32_t)end[-1] << 24 | (uint32_t)end[-2] << 16 | (uint32_t)end[-3] << 8 | end[-4];
    bool is_bl = (word & 0xfc000000) == 0x94000000;
    /* This takes in the forms of BLR that authenticate their target. */
    bool is_blr = (word & 0xfefff000) == 0xd63f0000;
    return is_bl || is_blr;
}

bool call_sites_end_with_call(uint16_t machine, const uint8_t code[CALL_SITES_LONGEST]) {
    const uint8_t *end = code + CALL_SITES_LONGEST;
    return machine == EM_X86_64    ? ends_with_x86_call(end)
           : machine == EM_AARCH64 ? ends_with_aarch64_call(end)
                                   : true;
}

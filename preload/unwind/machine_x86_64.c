#include "unwind/machine.h"

#include "base/system.h"

/* Recognises a direct call, or an indirect call of any length. */
bool machine_follows_call(uintptr_t ip) {
    enum { DIRECT = 0xe8, DIRECT_LENGTH = 5, INDIRECT = 0xff, LONGEST = 7 };
    if (!system_is_readable(ip - 1)) {
        return false;
    }
    int in_page = (int)((ip - 1) % SYSTEM_SMALLEST_PAGE) + 1;
    int longest = in_page >= LONGEST || system_is_readable(ip - LONGEST) ? LONGEST : in_page;
    const uint8_t *end = (const uint8_t *)ip;
    for (int length = 2; length <= longest; length++) {
        if ((end[-length] == INDIRECT && (end[1 - length] & 0x38) == 0x10) ||
            (end[-length] == DIRECT && length == DIRECT_LENGTH)) {
            return true;
        }
    }
    return false;
}

/* glibc's trampoline has unwind data. */
struct rule machine_signal_rule(uintptr_t ip) {
    (void)ip;
    return (struct rule){0};
}

uint64_t machine_filter_word(struct machine_instructions *instructions, uintptr_t address,
                             uint64_t word) {
    (void)instructions, (void)address;
    return word;
}

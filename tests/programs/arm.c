/* Frames as only Arm has them. */
#include "assembly.h"
#include "scenario.h"

MALLOC_SITE(leaf)

static void *volatile escaped;

/* The link register is saved at the far end of each. */
#define FRAME(size, callee)                                                                        \
    SITE void *frame_##size(size_t bytes) {                                                        \
        char room[size];                                                                           \
        escaped = room;                                                                            \
        escaped = callee(bytes);                                                                   \
        return escaped;                                                                            \
    }
FRAME(100000, leaf)
FRAME(5000, frame_100000)
FRAME(1200, frame_5000)

SCENARIO(large_frames) {
    frame_1200(CERTAIN);
}

#ifdef __aarch64__

SCENARIO(describe_machine) {
    register uintptr_t link __asm__("x30") = (uintptr_t)leaf;
    uintptr_t changed = 0;
    /* One signature in 128 is all zeros. */
    for (uintptr_t address = (uintptr_t)leaf; address < (uintptr_t)leaf + 64; address += 4) {
        link = address;
        __asm__ volatile("hint #25 // paciasp" : "+r"(link));
        changed |= link ^ address;
    }
    printf("%ld %s\n", sysconf(_SC_PAGESIZE), changed ? "signed" : "unsigned");
}

/* 45 is the opcode of .cfi_negate_ra_state, and here also where x30 is saved. */
void *full_of_45(size_t size);
ASSEMBLY_FUNCTION(full_of_45, "hint #25\n.cfi_negate_ra_state\n"
                              "stp x29, x30, [sp, -368]!\n.cfi_def_cfa_offset 368\n"
                              ".cfi_offset 29, -368\n.cfi_offset 30, -360\n"
                              "bl leaf\nldp x29, x30, [sp], 368\nhint #29\nret")

SCENARIO(operands_of_45) {
    full_of_45(CERTAIN);
}

#endif

/* For code that cannot be written in C. The fragments here are called as (size, function, junk),
 * and call `function` with `size`. */
#ifndef ASSEMBLY_H
#define ASSEMBLY_H

#include <stdint.h>

#define ASSEMBLY_FUNCTION(name, body)                                                              \
    __asm__(".text\n.balign 16\n.globl " #name "\n.type " #name ", @function\n" #name              \
            ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name "\n");

#ifdef __x86_64__

/* push %rbp; mov %rdx,%rbp; call *%rsi; pop %rbp; ret */
static const uint8_t CODE_WITH_JUNK[] = {0x55, 0x48, 0x89, 0xd5, 0xff, 0xd6, 0x5d, 0xc3};
/* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
static const uint8_t CODE_WITH_FRAME_POINTER[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};

#define WITH_JUNK(claim) "push %rbp\nmov %rdx, %rbp\n" claim "\ncall *%rsi\npop %rbp\nret"
/* These are DWARF's numbers for the registers. */
#define FP "6"
#define RETURN_ADDRESS "16"
#define TRAP "int3"

#else

/* stp x29, x30, [sp, -48]!; mov x29, x2; blr x1; ldp x29, x30, [sp], 48; ret */
static const uint32_t CODE_WITH_JUNK[] = {0xa9bd7bfd, 0xaa0203fd, 0xd63f0020, 0xa8c37bfd,
                                          0xd65f03c0};
/* This is the same code, with mov x29, sp. */
static const uint32_t CODE_WITH_FRAME_POINTER[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd,
                                                   0xd65f03c0};

#define WITH_JUNK(claim)                                                                           \
    "stp x29, x30, [sp, -16]!\n.cfi_offset 30, -8\nmov x29, x2\n" claim                            \
    "\nblr x1\nldp x29, x30, [sp], 16\nret"
#define FP "29"
#define RETURN_ADDRESS "30"
#define TRAP "brk 0"

#endif

#endif

/* A wrapper of glibc's allocator whose functions begin in each of the ways that are hard to move.
 * With -DLOOPING or -DCROWDED, one of them cannot be hooked at all. */
#define FUNCTION(name, code)                                                                       \
    ".balign 16, 0xcc\n.globl " #name "\n.type " #name ", @function\n" #name                       \
    ": .cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name "\n"
#define DEEPER "\n.cfi_adjust_cfa_offset 8\n"
#define SHALLOWER "\n.cfi_adjust_cfa_offset -8\n"

__asm__(".lcomm zero, 1\n.text");
__asm__(FUNCTION(free, "test %rdi, %rdi; je 1f; jmp __libc_free@PLT; 1: ret"));
__asm__(FUNCTION(malloc, "sub $8, %rsp" DEEPER
                         "call *__libc_malloc@GOTPCREL(%rip); pop %rcx" SHALLOWER "ret"));
__asm__(FUNCTION(calloc,
                 "endbr64; push %rax" DEEPER "call __libc_calloc@PLT; pop %rcx" SHALLOWER "ret"));
__asm__(FUNCTION(realloc, "jmp 2f") ".balign 16, 0xcc\n2: jmp __libc_realloc@PLT");
__asm__(FUNCTION(memalign, "cmpb $0, zero(%rip); je __libc_memalign@PLT; ud2"));
/* This frees nothing. Its second instruction reads as many bytes as its fourth argument says. */
__asm__(FUNCTION(cfree, "push %rbx" DEEPER "rep lodsb; nop; nop; pop %rbx" SHALLOWER "ret"));

#ifdef LOOPING
__asm__(FUNCTION(valloc,
                 "xor %eax, %eax; 3: inc %eax; cmp $2, %eax; jne 3b; jmp __libc_valloc@PLT"));
#endif
#ifdef CROWDED
__asm__(FUNCTION(valloc, "xor %eax, %eax; ret") "jmp __libc_valloc@PLT");
#endif

#include "target/clone_stub.h"

#include "target/tracee.h"

#ifdef __x86_64__
/* To us it is only data. */
extern HIDDEN const uint64_t clone_stub_code[CLONE_STUB_SIZE / sizeof(uint64_t)];
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        ".globl clone_stub_code\n"
        ".hidden clone_stub_code\n"
        "clone_stub_code:\n" TRACEE_BLOCK_SIGNALS /* from the frame's all_signals */
        "   mov $56, %eax\n" /* clone(VM | FS | FILES | SIGHAND | THREAD, CLONE_STUB_NO_STACK) */
        "   mov $0x10f00, %edi\n"
        "   mov $1, %esi\n"
        "   syscall\n"
        "   test %eax, %eax\n"
        "   jz 1f\n"
        "   mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &signal_mask, NULL, 8) */
        "   mov $2, %edi\n"
        "   lea 8(%rsp), %rsi\n"
        "   syscall\n"
        "   add $16, %rsp\n"
        "   pop %rax\n"
        "   pop %rdi\n"
        "   pop %rsi\n"
        "   pop %rdx\n"
        "   pop %r10\n"
        "   pop %rcx\n"
        "   pop %r11\n"
        "   popfq\n"
        "   ret $128\n"
        "1: mov $56, %eax\n" /* the reaper: clone(FILES, 0) */
        "   mov $0x400, %edi\n"
        "   xor %esi, %esi\n"
        "   syscall\n"
        "   test %eax, %eax\n"
        "   js 3f\n"
        "   jz 2f\n"
        "   mov %eax, %edi\n" /* wait4(clone, NULL, __WALL, NULL) */
        "   mov $61, %eax\n"
        "   mov $0x40000000, %edx\n"
        "   xor %r10d, %r10d\n"
        "   syscall\n"
        "   jmp 3f\n"
        "2: mov $436, %eax\n" /* the clone: close_range(0, ~0, CLOSE_RANGE_UNSHARE) */
        "   xor %edi, %edi\n"
        "   mov $-1, %esi\n"
        "   mov $2, %edx\n"
        "   syscall\n"
        "3: mov $60, %eax\n" /* exit(0) */
        "   xor %edi, %edi\n"
        "   syscall\n"
        ".org clone_stub_code + 160, 0xcc\n"
        ".popsection\n");

uint64_t clone_stub_place(const struct still *still, pid_t thread) {
    return tracee_place_stub(still, thread, clone_stub_code, CLONE_STUB_SIZE, CLONE_STUB_SIZE);
}
#endif

#include "target/clone_stub.h"

#include "base/system.h"
#include "base/text.h"
#include "support/temp.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

bool clone_stub_peek(pid_t thread, uint64_t address, void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += sizeof(long)) {
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, thread, address + done, 0L);
        if (errno != 0) {
            return false;
        }
        memcpy((char *)bytes + done, &word, sizeof word);
    }
    return true;
}

bool clone_stub_poke(pid_t thread, uint64_t address, const void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)bytes + done, sizeof word);
        if (ptrace(PTRACE_POKEDATA, thread, address + done, word) != 0) {
            return false;
        }
    }
    return true;
}

#ifdef __x86_64__
#define STUB_WORDS 20
#define MOST_SEGMENTS 32

/* To us it is only data. */
extern HIDDEN const uint64_t clone_stub_code[STUB_WORDS];
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        ".globl clone_stub_code\n"
        ".hidden clone_stub_code\n"
        "clone_stub_code:\n"
        "   mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &all_signals, NULL, 8) */
        "   mov $2, %edi\n"
        "   mov %rsp, %rsi\n"
        "   xor %edx, %edx\n"
        "   mov $8, %r10d\n"
        "   syscall\n"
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

/* An earlier scan may have written any part of the stub. Other bytes may be in use by someone. */
static bool write_stub(pid_t thread, uint64_t address) {
    uint64_t words[STUB_WORDS];
    if (!clone_stub_peek(thread, address, words, sizeof words)) {
        return false;
    }
    for (size_t i = 0; i < STUB_WORDS; i++) {
        if (words[i] != 0 && words[i] != clone_stub_code[i]) {
            return false;
        }
    }
    return memcmp(words, clone_stub_code, sizeof words) == 0 ||
           clone_stub_poke(thread, address, clone_stub_code, sizeof words);
}

/* Returns where the stub fits in the module that starts with this region, or 0. */
static uint64_t find_padding(const struct still *still, pid_t thread, const struct region *first) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    if (!clone_stub_peek(thread, first->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MOST_SEGMENTS ||
        !clone_stub_peek(thread, first->start + header.e_phoff, segments,
                         header.e_phnum * sizeof *segments)) {
        return 0;
    }
    uint64_t bias = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0) {
            bias = first->start - segment->p_vaddr;
        }
        uint64_t end = bias + segment->p_vaddr + segment->p_memsz;
        const struct region *code = still_region_at(still, end);
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) && code &&
            code->path == first->path && code->is_executable && !code->is_shared &&
            code->end - end >= sizeof clone_stub_code && code->end - end < still->page_size) {
            return code->end - sizeof clone_stub_code;
        }
    }
    return 0;
}

static bool is_never_unloaded(const char *path, const char *program) {
    const char *name = text_base_name(path);
    return strcmp(path, program) == 0 || text_after_prefix(name, "ld-linux-x86-64.so") ||
           text_after_prefix(name, "libc.so.6");
}

uint64_t clone_stub_place(const struct still *still, pid_t thread) {
    char program[PATH_MAX] = "";
    system_read_link(temp_format("/proc/%d/exe", thread), program, sizeof program);
    /* From the top, so that the loader and libc come before the program. */
    for (size_t i = still->regions.count; i-- > 0;) {
        const struct region *region = &still->regions.items[i];
        if (region->file_offset == 0 && region->path[0] == '/' &&
            is_never_unloaded(region->path, program)) {
            uint64_t address = find_padding(still, thread, region);
            if (address != 0 && write_stub(thread, address)) {
                return address;
            }
        }
    }
    return 0;
}
#endif

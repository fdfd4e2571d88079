#include "target/registers.h"

#include "base/system.h"
#include "support/temp.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

/* Returns how many bytes came, or 0 on failure. */
static size_t read_set(pid_t thread, uintptr_t set, void *bytes, size_t size) {
    struct iovec buffer = {bytes, size};
    return ptrace(PTRACE_GETREGSET, thread, set, &buffer) == 0 ? buffer.iov_len : 0;
}

static void add_words(struct thread_registers *registers, const void *bytes, size_t size) {
    memcpy(registers->words + registers->word_count, bytes, size);
    registers->word_count += size / sizeof(uint64_t);
}

#ifdef __x86_64__
#include <cpuid.h>

/* The parts of the XSAVE area that widen the 16 registers of SSE, and add 16 more. */
enum { PART_YMM = 2, PART_ZMM = 6, PART_HIGH_ZMM = 7 };

static void add_wide_vectors(pid_t thread, struct thread_registers *registers) {
    static const unsigned parts[] = {PART_YMM, PART_ZMM, PART_HIGH_ZMM};
    char area[4096];
    size_t filled = read_set(thread, NT_X86_XSTATE, area, sizeof area);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        unsigned size = 0;
        unsigned offset = 0;
        unsigned unused;
        __get_cpuid_count(0xd, parts[i], &size, &offset, &unused, &unused);
        if (offset + size <= filled) {
            add_words(registers, area + offset, size);
        }
    }
}

static bool read_words(pid_t thread, struct thread_registers *registers) {
    struct user_regs_struct general;
    struct user_fpregs_struct vector;
    if (read_set(thread, NT_PRSTATUS, &general, sizeof general) != sizeof general ||
        !read_set(thread, NT_PRFPREG, &vector, sizeof vector)) {
        return false;
    }
    registers->stack_pointer = general.rsp;
    registers->thread_pointer = general.fs_base;
    registers->system_call = (int64_t)general.orig_rax < 0 ? -1 : (int64_t)general.orig_rax;
    registers->program_counter = general.rip;
    add_words(registers, &general, sizeof general);
    registers->lasting_count = registers->word_count;
    add_words(registers, vector.xmm_space, sizeof vector.xmm_space);
    add_wide_vectors(thread, registers);
    return true;
}

/* These have done nothing when they give EINTR. Others, such as close, must not be repeated. */
static bool can_be_repeated(uint64_t call) {
    enum { IO_URING_ENTER = 426, EPOLL_PWAIT2 = 441 }; /* older headers lack them */
    static const uint64_t calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  EPOLL_PWAIT2,   SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, IO_URING_ENTER, SYS_accept,          SYS_accept4,
        SYS_connect,    SYS_read,         SYS_readv,      SYS_recvfrom,        SYS_recvmsg,
        SYS_recvmmsg,   SYS_write,        SYS_writev,     SYS_sendto,          SYS_sendmsg,
        SYS_sendmmsg};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (calls[i] == call) {
            return true;
        }
    }
    return false;
}

void registers_restart_call(pid_t thread) {
    struct user_regs_struct general;
    if (read_set(thread, NT_PRSTATUS, &general, sizeof general) == sizeof general &&
        (int64_t)general.rax == -EINTR && can_be_repeated(general.orig_rax)) {
        ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.rax),
               (long)RESTART_IF_NO_HANDLER);
    }
}
#else
void registers_restart_call(pid_t thread) {
    (void)thread;
}

static bool read_words(pid_t thread, struct thread_registers *registers) {
    struct user_regs_struct general;
    struct user_fpsimd_struct vector;
    int system_call = -1;
    if (read_set(thread, NT_PRSTATUS, &general, sizeof general) != sizeof general ||
        !read_set(thread, NT_PRFPREG, &vector, sizeof vector) ||
        !read_set(thread, NT_ARM_TLS, &registers->thread_pointer, sizeof(uint64_t))) {
        return false;
    }
    read_set(thread, NT_ARM_SYSTEM_CALL, &system_call, sizeof system_call);
    registers->stack_pointer = general.sp;
    registers->system_call = system_call;
    add_words(registers, general.regs, sizeof general.regs);
    add_words(registers, vector.vregs, sizeof vector.vregs);
    registers->program_counter = general.pc;
    registers->lasting_count = registers->word_count;
    return true;
}
#endif

bool registers_read(pid_t thread, struct thread_registers *registers) {
    *registers = (struct thread_registers){.thread = thread};
    char name[sizeof registers->name + 1] = "";
    system_read_text(temp_format("/proc/%d/comm", thread), name, sizeof name);
    memcpy(registers->name, name, strnlen(name, sizeof registers->name - 1));
    registers->name[strcspn(registers->name, "\n")] = '\0';
    return read_words(thread, registers);
}

#include "attach/injection.h"

#include "base/clock.h"
#include "base/text.h"
#include "support/error.h"
#include "target/clone_stub.h"
#include "target/tracee.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#define STUB_SIZE 288
/* A call that makes no progress for this long may be spinning on a lock of a paused thread's. */
#define PATIENCE (10 * CLOCK_MILLISECOND)
#define LONGEST_CALL (10 * CLOCK_SECOND)

/* The stub starts with the stack pointer at this. It knows the positions of the fields. */
struct frame {
    uint64_t all_signals, way_back;
    uint64_t function, arguments[2], result;
    uint64_t sequel, sequel_result;
    struct {
        uint64_t address, value;
    } kept_errno, kept_dlerror;
    uint64_t scratch[4];
    struct {
        int64_t descriptor;
        char name[40]; /* an empty one ends the list */
    } files[INJECTION_MOST_FILES + 1];
    char data[560];
    /* XSAVE writes only a part of its header, and the rest must be zeros. */
    char old_vectors[512], vectors_header[64];
};

/* The state of all vector registers but AMX's, which libc does not touch, fits in this. */
#define VECTORS_SIZE 4096

_Static_assert(offsetof(struct frame, files) == 128 && offsetof(struct frame, old_vectors) == 1024,
               "the stub knows these");

/* This lies just under the red zone. */
struct way_back {
    uint64_t signal_mask;
    uint64_t rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, flags, rip;
};

/* To us it is only data. Each of its two calls of getpid is just a place for us to stop it. */
extern HIDDEN const uint64_t injection_stub[STUB_SIZE / sizeof(uint64_t)];
extern HIDDEN const char injection_stub_ready[], injection_stub_done[];
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        ".globl injection_stub, injection_stub_ready, injection_stub_done\n"
        ".hidden injection_stub, injection_stub_ready, injection_stub_done\n"
        "injection_stub:\n" TRACEE_BLOCK_SIGNALS /* from the frame's all_signals */
        "   mov $0x800ff, %eax\n"
        "   xsave64 1024(%rsp)\n"
        "   lea 128(%rsp), %r8\n"
        "1: cmpb $0, 8(%r8)\n"
        "   je 2f\n"
        "   mov $319, %eax\n" /* memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING) */
        "   lea 8(%r8), %rdi\n"
        "   mov $3, %esi\n"
        "   syscall\n"
        "   mov %rax, (%r8)\n"
        "   add $48, %r8\n"
        "   jmp 1b\n"
        "2: mov $39, %eax\n"
        "   syscall\n"
        "injection_stub_ready:\n"
        "   mov 80(%rsp), %rax\n" /* dlopen would free the thread's last message */
        "   movq $0, (%rax)\n"
        "   mov 24(%rsp), %rdi\n"
        "   mov 32(%rsp), %rsi\n"
        "   call *16(%rsp)\n"
        "   mov %rax, 40(%rsp)\n"
        "   call *48(%rsp)\n"
        "   mov %rax, 56(%rsp)\n"
        "   lea 128(%rsp), %r8\n"
        "3: cmpb $0, 8(%r8)\n"
        "   je 4f\n"
        "   mov $3, %eax\n" /* close(descriptor) */
        "   mov (%r8), %edi\n"
        "   syscall\n"
        "   add $48, %r8\n"
        "   jmp 3b\n"
        "4: mov 64(%rsp), %rax\n"
        "   mov 72(%rsp), %edx\n"
        "   mov %edx, (%rax)\n"
        "   mov 80(%rsp), %rax\n"
        "   mov 88(%rsp), %rdx\n"
        "   mov %rdx, (%rax)\n"
        "   mov $0x800ff, %eax\n"
        "   xor %edx, %edx\n"
        "   xrstor64 1024(%rsp)\n"
        "   mov $39, %eax\n"
        "   syscall\n"
        "injection_stub_done:\n"
        "   mov 8(%rsp), %rsp\n"
        "   mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &signal_mask, NULL, 8) */
        "   mov $2, %edi\n"
        "   mov %rsp, %rsi\n"
        "   mov $8, %r10d\n"
        "   syscall\n"
        "   pop %rax\n"
        "   pop %rax\n"
        "   pop %rcx\n"
        "   pop %rdx\n"
        "   pop %rsi\n"
        "   pop %rdi\n"
        "   pop %r8\n"
        "   pop %r9\n"
        "   pop %r10\n"
        "   pop %r11\n"
        "   popfq\n"
        "   ret $128\n"
        ".org injection_stub + 288, 0xcc\n"
        ".popsection\n");

#define FIELD(injection, name) ((injection)->frame + offsetof(struct frame, name))

static pid_t thread_of(const struct injection *injection) {
    return injection->loan.thread->id;
}

static void let_others_go(struct injection *injection) {
    paused_vector *threads = &injection->pause->threads;
    struct paused_thread borrowed = *injection->loan.thread;
    FOR_EACH (thread, *threads) {
        if (thread->id != borrowed.id) {
            pause_release(*thread);
            injection->others_left = clock_monotonic();
        }
    }
    threads->count = 0;
    VECTOR_PUSH(*threads, borrowed);
    injection->loan.thread = threads->items;
}

static bool await_stop(struct injection *injection, uint64_t deadline) {
    int stop = pause_await_stop(thread_of(injection), clock_monotonic() + PATIENCE);
    if (stop == 0) {
        let_others_go(injection);
        stop = pause_await_stop(thread_of(injection), deadline);
    }
    injection->loan.thread->stop = stop;
    /* The pause may have interrupted it twice, and then the second stop is yet to come. */
    return loan_is_our_stop(stop);
}

static bool is_about_to_wait(const struct user_regs_struct *call) {
    return (call->orig_rax == SYS_futex && ((int)call->rsi & FUTEX_CMD_MASK) != FUTEX_WAKE) ||
           call->orig_rax == SYS_sched_yield || call->orig_rax == SYS_clock_nanosleep ||
           call->orig_rax == SYS_nanosleep;
}

/* Runs the thread until the system call before this label has returned. */
static bool run_to(struct injection *injection, const char *label) {
    uint64_t goal = injection->stub + ((uintptr_t)label - (uintptr_t)injection_stub);
    uint64_t deadline = clock_monotonic() + LONGEST_CALL;
    struct user_regs_struct now;
    while (clock_monotonic() < deadline &&
           ptrace(PTRACE_SYSCALL, thread_of(injection), 0L, 0L) == 0 &&
           await_stop(injection, deadline) &&
           ptrace(PTRACE_GETREGS, thread_of(injection), 0L, &now) == 0) {
        if (injection->loan.thread->stop != LOAN_AT_SYSTEM_CALL) {
            continue;
        }
        /* As a call begins, its result reads as ENOSYS. */
        if (now.rip == goal && (int64_t)now.rax != -ENOSYS) {
            return true;
        }
        if (is_about_to_wait(&now)) {
            let_others_go(injection);
        }
    }
    if (!subject_is_there(injection->subject)) {
        return FAIL("it ended as it was being attached to.");
    }
    int stop = injection->loan.thread->stop;
    if (stop == SIGSEGV || stop == SIGBUS || stop == SIGILL || stop == SIGFPE || stop == SIGSYS) {
        return FAIL(
            "its thread %d has had a fault (%s) while it worked for us. Please report that.",
            thread_of(injection), strsignal(stop));
    }
    return stop == 0 || loan_is_our_stop(stop)
               ? FAIL("its thread %d has not come back from loading the library, and may be "
                      "deadlocked. Check that the process still works.",
                      thread_of(injection))
               : FAIL("it was stopped as it was being attached to. Try again when it runs.");
}

static bool write_frame(struct injection *injection, const char *const *names, size_t count) {
    pid_t thread = thread_of(injection);
    struct user_regs_struct old = loan_resumption(&injection->loan);
    struct way_back back = {injection->loan.signal_mask,
                            old.rax,
                            old.rcx,
                            old.rdx,
                            old.rsi,
                            old.rdi,
                            old.r8,
                            old.r9,
                            old.r10,
                            old.r11,
                            old.eflags,
                            old.rip};
    uint64_t back_address = old.rsp - LOAN_RED_ZONE - sizeof back;
    injection->frame = (back_address - VECTORS_SIZE - offsetof(struct frame, old_vectors)) & -64UL;
    /* The real function is named last of all, so a call that we have left half ready is not made.
     */
    struct frame frame = {UINT64_MAX,
                          back_address,
                          injection->harmless_function,
                          {FIELD(injection, data)},
                          .sequel = injection->harmless_function,
                          .kept_errno = {injection->errno_address ? injection->errno_address
                                                                  : FIELD(injection, scratch)},
                          .kept_dlerror = {injection->dlerror_address ? injection->dlerror_address
                                                                      : FIELD(injection, scratch)}};
    for (size_t i = 0; i < count; i++) {
        text_format(frame.files[i].name, sizeof frame.files[i].name, "%s", names[i]);
    }
    return tracee_poke(thread, back_address, &back, sizeof back) &&
           tracee_peek(thread, frame.kept_errno.address, &frame.kept_errno.value,
                       sizeof(uint64_t)) &&
           tracee_peek(thread, frame.kept_dlerror.address, &frame.kept_dlerror.value,
                       sizeof(uint64_t)) &&
           tracee_poke(thread, injection->frame, &frame, offsetof(struct frame, data)) &&
           tracee_poke(thread, FIELD(injection, vectors_header), frame.vectors_header,
                       sizeof frame.vectors_header);
}

bool injection_begin(struct injection *injection, const char *const *names, size_t count,
                     int *descriptors) {
    if (!write_frame(injection, names, count) ||
        !loan_borrow(&injection->loan, injection->stub, injection->frame, 0)) {
        return FAIL("its thread %d cannot be borrowed: %s.", thread_of(injection), strerror(errno));
    }
    if (!run_to(injection, injection_stub_ready)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t descriptor = -EFAULT;
        tracee_peek(thread_of(injection), FIELD(injection, files[i].descriptor), &descriptor,
                    sizeof descriptor);
        if (descriptor < 0) {
            error_record("it cannot make the files in memory that the library comes in: %s.",
                         strerror((int)-descriptor));
            injection_call(injection, &(struct injected_call){0});
            return false;
        }
        descriptors[i] = (int)descriptor;
    }
    return true;
}

static bool poke_word(const struct injection *injection, uint64_t address, uint64_t word) {
    return tracee_poke(thread_of(injection), address, &word, sizeof word);
}

static bool write_call(const struct injection *injection, const struct injected_call *call) {
    uint64_t data[INJECTION_MOST_DATA / sizeof(uint64_t)] = {0};
    if (call->size > 0) {
        memcpy(data, call->data, call->size);
    }
    return tracee_poke(thread_of(injection), FIELD(injection, data), data, call->size) &&
           poke_word(injection, FIELD(injection, arguments[1]), call->argument) &&
           poke_word(injection, FIELD(injection, function), call->function) &&
           (call->sequel == 0 || poke_word(injection, FIELD(injection, sequel), call->sequel));
}

bool injection_call(struct injection *injection, struct injected_call *call) {
    pid_t thread = thread_of(injection);
    bool is_written = call->function != 0 &&
                      (write_call(injection, call) || FAIL("its stack cannot be written to."));
    return run_to(injection, injection_stub_done) &&
           ((tracee_peek(thread, FIELD(injection, result), &call->result, sizeof call->result) &&
             tracee_peek(thread, FIELD(injection, sequel_result), &call->sequel_result,
                         sizeof call->sequel_result) &&
             loan_give_back(&injection->loan, injection->pause)) ||
            FAIL("it ended as it was being attached to.")) &&
           is_written;
}

bool injection_open(struct injection *injection) {
    const struct subject *subject = injection->subject;
    injection->harmless_function = subject_find_in_libc(subject, "__errno_location");
    injection->stub = tracee_place_stub(&subject->map, thread_of(injection), injection_stub,
                                        STUB_SIZE, STUB_SIZE + CLONE_STUB_SIZE);
    if (injection->stub == 0 || injection->harmless_function == 0) {
        return FAIL("its code has no room for the %d bytes that load the library, or may not be "
                    "changed. Start it with heapprof run instead.",
                    STUB_SIZE);
    }
    struct injected_call call = {injection->harmless_function};
    if (!injection_begin(injection, NULL, 0, NULL) || !injection_call(injection, &call)) {
        return false;
    }
    /* Both are thread-local variables of libc's. */
    Elf64_Sym own_errno;
    Elf64_Sym message;
    injection->errno_address = call.result;
    if (link_map_find_entry(subject->memory, subject->libc, "errno", &own_errno) &&
        link_map_find_entry(subject->memory, subject->libc, "__libc_dlerror_result", &message)) {
        injection->dlerror_address = call.result - own_errno.st_value + message.st_value;
    }
    return true;
}

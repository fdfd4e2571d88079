#include "attach/sandbox.h"

#include "support/error.h"
#include "support/keyed.h"
#include "target/status_file.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>

#define CALL(name)                                                                                 \
    { SYS_##name, #name }

/* Those of the stub, the loader, the allocator that the loader calls, and a sample. */
static const struct {
    uint32_t number;
    const char *name;
} CALLS[] = {CALL(memfd_create),
             CALL(openat),
             CALL(read),
             CALL(pread64),
             CALL(fstat),
             CALL(newfstatat),
             CALL(close),
             CALL(mmap),
             CALL(mprotect),
             CALL(munmap),
             CALL(mremap),
             CALL(madvise),
             CALL(brk),
             CALL(futex),
             CALL(getpid),
             CALL(gettid),
             CALL(readlinkat),
             CALL(getcwd),
             CALL(prctl),
             CALL(getrandom),
             CALL(clock_gettime),
             CALL(rt_sigprocmask),
             CALL(restart_syscall),
             CALL(process_vm_readv)};

/* What the filter's accumulator can hold as an instruction begins. */
struct value {
    enum { UNREACHED, KNOWN, ANY } kind;
    uint32_t number;
};

struct filter {
    struct sock_filter code[BPF_MAXINSNS];
    size_t length;
    struct value values[BPF_MAXINSNS];
};

static void reach(struct filter *filter, size_t index, struct value value) {
    if (index < filter->length) {
        struct value *old = &filter->values[index];
        bool agrees = old->kind == UNREACHED || memcmp(old, &value, sizeof value) == 0;
        *old = agrees ? value : (struct value){ANY};
    }
}

static void branch(struct filter *filter, size_t index, struct value value) {
    const struct sock_filter *step = &filter->code[index];
    unsigned test = BPF_OP(step->code);
    if (test == BPF_JA) {
        reach(filter, index + 1 + step->k, value);
        return;
    }
    bool is_sure = value.kind == KNOWN && BPF_SRC(step->code) == BPF_K;
    bool holds = test == BPF_JEQ   ? value.number == step->k
                 : test == BPF_JGT ? value.number > step->k
                 : test == BPF_JGE ? value.number >= step->k
                                   : (value.number & step->k) != 0;
    if (!is_sure || holds) {
        reach(filter, index + 1 + step->jt, value);
    }
    if (!is_sure || !holds) {
        reach(filter, index + 1 + step->jf, value);
    }
}

static struct value compute(const struct sock_filter *step, struct value value, uint32_t call) {
    switch (step->code) {
    case BPF_LD | BPF_W | BPF_ABS:
        return step->k == offsetof(struct seccomp_data, nr) ? (struct value){KNOWN, call}
               : step->k == offsetof(struct seccomp_data, arch)
                   ? (struct value){KNOWN, AUDIT_ARCH_X86_64}
                   : (struct value){ANY};
    case BPF_ALU | BPF_AND | BPF_K:
        return (struct value){value.kind, value.number & step->k};
    case BPF_ST:
    case BPF_MISC | BPF_TAX:
        return value;
    default:
        return (struct value){ANY};
    }
}

static bool is_harmless(uint32_t verdict) {
    uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE;
}

/* Follows every way through the filter that some arguments could take. Jumps only go forward, so
 * one pass does it. */
static bool might_kill(struct filter *filter, uint32_t call) {
    memset(filter->values, 0, filter->length * sizeof *filter->values);
    reach(filter, 0, (struct value){ANY});
    for (size_t i = 0; i < filter->length; i++) {
        const struct sock_filter *step = &filter->code[i];
        struct value value = filter->values[i];
        if (value.kind == UNREACHED) {
            continue;
        }
        if (BPF_CLASS(step->code) == BPF_JMP) {
            branch(filter, i, value);
        } else if (BPF_CLASS(step->code) != BPF_RET) {
            reach(filter, i + 1, compute(step, value, call));
        } else if (BPF_RVAL(step->code) != BPF_K || !is_harmless(step->k)) {
            return true;
        }
    }
    return false;
}

static bool check_filter(struct filter *filter) {
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        if (might_kill(filter, CALLS[i].number)) {
            return FAIL("its seccomp filter might kill it for a call of %s. Allow that call. Or "
                        "start it with heapprof run.",
                        CALLS[i].name);
        }
    }
    return true;
}

static bool check_thread(pid_t thread, struct filter *filter, struct keyed *passed) {
    struct status_file status;
    uint64_t mode = status_file_read(&status, thread) ? status_file_number(&status, "Seccomp") : 0;
    if (mode != SECCOMP_MODE_FILTER) {
        return mode == SECCOMP_MODE_DISABLED ||
               FAIL("it is in seccomp's strict mode, which would kill it for loading a library.");
    }
    long length;
    for (long index = 0;
         (length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, filter->code)) > 0; index++) {
        filter->length = (size_t)length;
        uint32_t count = passed->count;
        if (keyed_add(passed, filter->code, filter->length * sizeof *filter->code) == count &&
            !check_filter(filter)) {
            return false;
        }
    }
    return errno == ENOENT ||
           FAIL("it has a seccomp filter that might kill it, and reading the filter takes "
                "CAP_SYS_ADMIN and no filter of heapprof's own. Run heapprof as root on the host.");
}

bool sandbox_check(const struct pause *pause) {
    struct filter *filter = NEW(struct filter, 1);
    struct keyed passed = {0};
    bool is_safe = true;
    FOR_EACH (thread, pause->threads) {
        is_safe = is_safe && check_thread(thread->id, filter, &passed);
    }
    keyed_free(&passed);
    free(filter);
    return is_safe;
}

#include "attach/safe_moment.h"

#include "base/system.h"
#include "base/text.h"
#include "stacks/walk.h"
#include "support/temp.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

#define MOST_WALKS 16
/* dlopen takes about a quarter of this. */
#define STACK_ROOM (UINT64_C(48) << 10)
/* A thread begins in clone and start_thread, and the first in the two parts of __libc_start_main.
 */
#define STARTING_FRAMES 2
/* The function `syscall` is shorter than this. */
#define SYSCALL_FUNCTION_SIZE 64

/* The loader's locks are recursive mutexes among its other variables, at no fixed place. */
static bool is_loader_locked(const struct subject *subject) {
    uint64_t words[1024] = {0};
    Elf64_Sym symbol = {0};
    link_map_find_entry(subject->memory, subject->loader, "_rtld_global", &symbol);
    size_t size = symbol.st_size < sizeof words ? symbol.st_size : sizeof words;
    system_read_at(subject->memory, words, size, subject->loader->bias + symbol.st_value);
    for (size_t i = 0; i * sizeof *words + sizeof(pthread_mutex_t) <= size; i++) {
        pthread_mutex_t mutex;
        memcpy(&mutex, &words[i], sizeof mutex);
        if (mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE && mutex.__data.__nusers == 1 &&
            (mutex.__data.__lock == 1 || mutex.__data.__lock == 2) && mutex.__data.__count > 0 &&
            mutex.__data.__owner > 0) {
            return true;
        }
    }
    return false;
}

/* Neither malloc nor the loader waits in these calls. malloc_stats may wait in write. */
static bool is_waiting_idly(const struct loan *loan, const struct subject *subject) {
    enum { IO_URING_ENTER = 426, EPOLL_PWAIT2 = 441 }; /* older headers lack them */
    static const uint64_t calls[] = {SYS_read,
                                     SYS_readv,
                                     SYS_recvfrom,
                                     SYS_recvmsg,
                                     SYS_recvmmsg,
                                     SYS_accept,
                                     SYS_accept4,
                                     SYS_poll,
                                     SYS_ppoll,
                                     SYS_select,
                                     SYS_pselect6,
                                     SYS_epoll_wait,
                                     SYS_epoll_pwait,
                                     EPOLL_PWAIT2,
                                     IO_URING_ENTER,
                                     SYS_nanosleep,
                                     SYS_clock_nanosleep,
                                     SYS_restart_syscall,
                                     SYS_wait4,
                                     SYS_waitid,
                                     SYS_pause,
                                     SYS_rt_sigsuspend,
                                     SYS_rt_sigtimedwait,
                                     SYS_semop,
                                     SYS_semtimedop,
                                     SYS_msgrcv,
                                     SYS_mq_timedreceive,
                                     SYS_flock,
                                     SYS_io_getevents};
    const struct user_regs_struct *registers = &loan->registers;
    if (!loan_is_in_call(loan)) {
        return false;
    }
    /* libc waits for its own locks with the plain operation, but never by way of `syscall`. */
    if (registers->orig_rax == SYS_futex) {
        return ((int)registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ||
               registers->rip - subject_find_in_libc(subject, "syscall") < SYSCALL_FUNCTION_SIZE;
    }
    bool is_listed = false;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        is_listed |= calls[i] == registers->orig_rax;
    }
    return is_listed;
}

/* Returns where the frame is if that makes it unsafe, or else NULL. */
static const char *judge_frame(const struct subject *subject, uint64_t address) {
    const struct region *region = still_region_at(&subject->map, address);
    if (!region || !region->is_executable || region->path[0] != '/') {
        return "in generated code, or in the kernel's";
    }
    bool is_unsafe =
        subject_is_in(subject, subject->loader, address) || strstr(region->path, ATTACH_LIBRARY);
    FOR_EACH (allocator, subject->allocators) {
        is_unsafe |= subject_is_in(subject, *allocator, address);
    }
    return is_unsafe ? temp_format("inside %s", temp_printable(text_base_name(region->path)))
                     : NULL;
}

static const char *judge_stack(const struct subject *subject, const struct walk *stack,
                               bool is_idle) {
    /* A handler that ends in a jump to libc leaves no frame of its own. */
    if (stack->is_in_handler) {
        return "in a signal handler";
    }
    const uint64_t *frames = stack->addresses;
    size_t first = 0;
    size_t end = stack->depth;
    /* This passes over _start. */
    end -= end > 0 && !subject_is_in(subject, subject->libc, frames[end - 1]);
    size_t outermost = end;
    while (end > 0 && outermost - end < STARTING_FRAMES &&
           subject_is_in(subject, subject->libc, frames[end - 1])) {
        end--;
    }
    while (is_idle && first < end && subject_is_in(subject, subject->libc, frames[first])) {
        first++;
    }
    const char *obstacle = NULL;
    for (size_t i = first; !obstacle && i < end; i++) {
        obstacle = judge_frame(subject, frames[i]);
    }
    /* A fiber has fewer, and may have the program's data right under its stack. */
    bool is_followed = stack->end == WALK_WHOLE && outermost - end == STARTING_FRAMES;
    return obstacle || is_followed ? obstacle : "on a stack that cannot be followed to its start";
}

const char *safe_moment_find(struct loan *loan, struct pause *pause, const struct subject *subject,
                             struct code_map *code, unsigned attempt) {
    if (is_loader_locked(subject)) {
        return "its loader was locked, as it is during dlopen";
    }
    const char *obstacle = "no thread could be borrowed: that takes Linux 5.13, and 48 KiB free on "
                           "the thread's own stack";
    size_t count = pause->threads.count;
    unsigned walks = 0;
    /* An idle thread is the least likely to hold something that the others wait for. */
    for (size_t i = 0; count > 0 && i < 2 * count; i++) {
        struct paused_thread *thread =
            &pause->threads.items[(i + (size_t)attempt * MOST_WALKS) % count];
        bool wants_idle = i < count;
        walks = i == count ? 0 : walks;
        if (walks == MOST_WALKS || !loan_prepare(loan, thread, &subject->map, STACK_ROOM) ||
            is_waiting_idly(loan, subject) != wants_idle) {
            continue;
        }
        /* Its malloc may have jumped to any other library, and left no frame. */
        if (!wants_idle && !subject->is_allocator_known) {
            return "no thread was waiting at a safe point, which an unknown allocator requires";
        }
        walks++;
        struct walk stack;
        walk_stopped_thread(&stack, code, thread->id);
        const char *place = judge_stack(subject, &stack, wants_idle);
        if (!place) {
            return NULL;
        }
        obstacle = temp_format("thread %d was %s", thread->id, place);
    }
    return obstacle;
}

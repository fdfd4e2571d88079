/* A thread's own stack stays mapped while it runs, so each of its pages is checked once. The pages
 * of any other stack, such as a fiber's, are checked in every walk. */
#include "unwind/stack_memory.h"

#include "base/system.h"

#include <pthread.h>

#define PAGE SYSTEM_SMALLEST_PAGE
#define DEEPEST_OWN_STACK ((uintptr_t)64 << 20)

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): glibc's */

static pthread_t main_thread;

THREAD_LOCAL struct own_stack own_stack;

void stack_memory_start(void) {
    main_thread = pthread_self();
}

static struct stack_window window_between(uintptr_t low, uintptr_t high) {
    return (struct stack_window){low, high - low - (sizeof(uintptr_t) - 1)};
}

static bool in_own_stack(uintptr_t address) {
    return own_stack.top - 1 - address < own_stack.checked_bytes;
}

static COLD bool extend_own_stack(uintptr_t address) {
    if (own_stack.top == 0) {
        /* glibc puts a thread's descriptor at the top of its stack. */
        bool is_main = pthread_equal(pthread_self(), main_thread);
        own_stack.top = ((is_main ? (uintptr_t)__libc_stack_end : pthread_self()) | (PAGE - 1)) + 1;
    }
    if (address <= own_stack.hole || own_stack.top - 1 - address >= DEEPEST_OWN_STACK) {
        return false;
    }
    /* Check the pages upwards, since a read just below the main stack would make it grow. */
    uintptr_t low = address & ~(PAGE - 1);
    for (uintptr_t page = low; page < own_stack.top - own_stack.checked_bytes; page += PAGE) {
        if (!system_is_readable(page)) {
            own_stack.hole = page;
            return false;
        }
    }
    own_stack.checked_bytes = own_stack.top - low;
    return true;
}

struct stack_window stack_memory_open(uintptr_t sp) {
    uintptr_t page = sp & ~(PAGE - 1);
    if (LIKELY(in_own_stack(sp)) || extend_own_stack(sp)) {
        return window_between(page, own_stack.top);
    }
    return window_between(page, page + PAGE);
}

void stack_memory_close(uintptr_t sp, bool was_own) {
    if (LIKELY(own_stack.proven_bytes == own_stack.checked_bytes)) {
        return;
    }
    if (was_own) {
        own_stack.proven_bytes = own_stack.checked_bytes;
    } else {
        /* Without a guard page, fibers' stacks can adjoin ours, and they come and go. */
        own_stack.checked_bytes = own_stack.proven_bytes;
        own_stack.hole = sp | (PAGE - 1);
    }
}

struct stack_window stack_memory_move(uintptr_t address) {
    uintptr_t page = address & ~(PAGE - 1);
    if (address % sizeof(uintptr_t) != 0) {
        return (struct stack_window){0};
    }
    if (in_own_stack(address)) {
        return window_between(page, own_stack.top);
    }
    return system_is_readable(page) ? window_between(page, page + PAGE) : (struct stack_window){0};
}

bool stack_memory_is_at_arguments(uintptr_t sp) {
    return (uintptr_t)__libc_stack_end - sp < 2 * sizeof(uintptr_t);
}

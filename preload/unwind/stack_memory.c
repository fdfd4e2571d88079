/* A thread's own stack stays mapped while it runs, so each of its pages is checked once. The pages
 * of any other stack, such as a fiber's, are checked in every walk. */
#include "unwind/stack_memory.h"

#include "base/system.h"

#define PAGE SYSTEM_SMALLEST_PAGE
#define DEEPEST_OWN_STACK ((uintptr_t)64 << 20)

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): glibc's */

static pthread_t main_thread;

THREAD_LOCAL struct own_stack own_stack;

void stack_memory_start(pthread_t main) {
    main_thread = main;
}

static struct stack_window window_between(uintptr_t low, uintptr_t high) {
    return (struct stack_window){low, high - low - (sizeof(uintptr_t) - 1)};
}

static bool in_own_stack(uintptr_t address) {
    return own_stack.top - 1 - address < own_stack.checked_bytes;
}

static bool is_within_reach(uintptr_t address) {
    return own_stack.top - 1 - address < DEEPEST_OWN_STACK;
}

static COLD bool extend_own_stack(uintptr_t address) {
    if (own_stack.top == 0) {
        /* glibc puts a thread's descriptor at the top of its stack. */
        bool is_main = pthread_equal(pthread_self(), main_thread);
        own_stack.top = ((is_main ? (uintptr_t)__libc_stack_end : pthread_self()) | (PAGE - 1)) + 1;
    }
    if (address <= own_stack.hole || !is_within_reach(address)) {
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
    own_stack.checked_bytes = (uint32_t)(own_stack.top - low);
    return true;
}

struct stack_window stack_memory_open(uintptr_t sp) {
    uintptr_t page = sp & ~(PAGE - 1);
    if (LIKELY(in_own_stack(sp)) || extend_own_stack(sp)) {
        return window_between(page, own_stack.top);
    }
    return window_between(page, page + PAGE);
}

/* A hole is only a guess, since a walk of the thread's own stack can fail too. So a later walk from
 * below it that looks like one of the thread's own has the pages checked again. Where the guess was
 * right, as under a signal stack, that fails, and is repeated only when the count wraps round. */
static COLD void review_hole(uintptr_t sp, enum stack_end end) {
    bool looks_own = end == STACK_END_OUTERMOST || (end == STACK_END_CUT && !own_stack.has_fibers);
    if (!looks_own || own_stack.walks_below++ != 0) {
        return;
    }
    own_stack.hole = 0;
    if (extend_own_stack(sp)) {
        own_stack.proven_bytes = own_stack.checked_bytes;
        own_stack.walks_below = 0;
    }
}

void stack_memory_close(uintptr_t sp, enum stack_end end) {
    own_stack.has_fibers |= end == STACK_END_FIBER;
    if (LIKELY(own_stack.proven_bytes == own_stack.checked_bytes)) {
        if (UNLIKELY(sp <= own_stack.hole) && !in_own_stack(sp) && is_within_reach(sp)) {
            review_hole(sp, end);
        }
    } else if (end == STACK_END_OUTERMOST || end == STACK_END_CUT) {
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

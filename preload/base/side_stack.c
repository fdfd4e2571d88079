#include "base/side_stack.h"

#include "base/compiler.h"
#include "base/system.h"

#include <ucontext.h>

/* This lies above the stack. */
struct side_call {
    ucontext_t caller, callee;
    void (*function)(void *argument);
    void *argument;
};

/* makecontext cannot pass a pointer. */
static void enter(unsigned high, unsigned low) {
    const struct side_call *call = (void *)((uintptr_t)high << 32 | low);
    call->function(call->argument);
}

/* Compilers expect getcontext to return twice, and would warn of the variables of its caller. */
static NOINLINE bool initialise(ucontext_t *context) {
    return getcontext(context) == 0;
}

bool side_stack_run(size_t size, void (*function)(void *argument), void *argument) {
    /* The memory will have the host's registers. */
    char *stack = system_map_root(size + sizeof(struct side_call));
    if (!stack) {
        return false;
    }
    struct side_call *call = (void *)(stack + size);
    call->function = function;
    call->argument = argument;
    bool has_run = initialise(&call->callee);
    if (has_run) {
        call->callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
        call->callee.uc_link = &call->caller;
        makecontext(&call->callee, (void (*)(void))enter, 2, (unsigned)((uintptr_t)call >> 32),
                    (unsigned)(uintptr_t)call);
        has_run = swapcontext(&call->caller, &call->callee) == 0;
    }
    system_unmap(stack, size + sizeof *call);
    return has_run;
}

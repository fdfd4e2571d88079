/* The functions of a process that get a hook, and the stub that each hook jumps to.
 *
 * A hook is on the function's own first instruction. So it sees every call, however the caller came
 * by the address, and no pointer of the program's has to change. */
#ifndef HEAPPROF_ATTACH_HOOKS_H
#define HEAPPROF_ATTACH_HOOKS_H

#include "attach/prologue.h"
#include "attach/subject.h"

struct hook {
    uint64_t function;
    enum hook_shape shape;
    uint64_t stub;
    uint64_t first_word; /* at the prologue's site, as it was */
    struct prologue prologue;
};

struct hooks {
    uint64_t room; /* where the stubs are, or are to be */
    size_t count;
    struct hook items[ATTACH_MOST_HOOKS];
};

/* Only reads. The process must have no hooks just now. Errors call the process "it". */
bool hooks_plan(struct hooks *hooks, const struct subject *subject);

/* Returns where the hooked function can be called without its hook. */
static inline uint64_t hook_original(const struct hook *hook) {
    return hook->stub + ATTACH_STUB_SIZE - PROLOGUE_MOST_BYTES;
}

/* Makes the stub, and returns the patch that leads to it. The note must be filled in. */
struct attach_patch hook_build(const struct hook *hook, const struct attach_note *note,
                               uint8_t stub[ATTACH_STUB_SIZE]);

/* A patch has only these bits of the word at its address. */
#define HOOK_PATCH_MASK ((UINT64_C(1) << 8 * PROLOGUE_JUMP_SIZE) - 1)

#endif

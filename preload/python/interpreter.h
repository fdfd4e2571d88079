/* Finds the CPython of a process: in the program, or in a library as a stack first leads through
 * it. So a program without Python pays one look-up for each module. Lock-free, and safe inside
 * malloc and signal handlers. */
#ifndef HEAPPROF_PYTHON_INTERPRETER_H
#define HEAPPROF_PYTHON_INTERPRETER_H

#include "base/module.h"
#include "base/python_mode.h"
#include "ledger/python_state.h"
#include "python/layout.h"

#include <stdatomic.h>

/* This is CPython's PyMemAllocatorEx. */
struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

struct python_interpreter {
    /* The rest is valid once this is not PYTHON_ABSENT, and `layout` only while is_readable. */
    _Atomic enum python_state state;
    uint16_t version; /* as in the ledger */
    const struct python_layout *layout;
    const struct module *module;
    uintptr_t start, size, bias;
    bool is_permanent;
    uint64_t eval_frame, eval_size; /* _PyEval_EvalFrameDefault, as a frame */
    const char *code_type_name;

    const char *(*own_thread)(void);
    const char *(*running_thread)(void);
    int (*is_finalizing)(void);
    /* Any of these three may be NULL. */
    const char *(*allocator_name)(void);
    void (*get_allocator)(int domain, struct python_allocator *allocator);
    void (*set_allocator)(int domain, struct python_allocator *allocator);

    _Atomic enum python_mode mode;
    /* While this is set, a sample calls it if its thread may call the interpreter. */
    void (*_Atomic on_chance)(void);
};

extern HIDDEN struct python_interpreter python;

/* Call it once, after unwind_start and before the first walk. */
void python_start(void);

static inline enum python_state python_state(void) {
    /* Pairs with the release in `notice`. */
    return atomic_load_explicit(&python.state, memory_order_acquire);
}

static inline bool python_is_readable(void) {
    enum python_state state = python_state();
    return state == PYTHON_WITH_FRAMES || state == PYTHON_WITH_OBJECTS;
}

/* Looks in the libraries that came with the program too, without waiting for a stack to lead there.
 */
void python_search_program(void);

/* Returns whether this thread holds the interpreter's lock, or in a free-threaded build is attached
 * to it. The interpreter must be readable, and on the thread's stack. */
bool python_thread_is_running(void);

/* Gives up reading the interpreter, for good. */
void python_distrust(void);

#endif

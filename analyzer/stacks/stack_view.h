/* The memory that a walk reads: a copy of a stack, or the process's own. */
#ifndef HEAPPROF_STACKS_STACK_VIEW_H
#define HEAPPROF_STACKS_STACK_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define STACK_VIEW_WINDOW 8192

struct stack_view {
    uint64_t start;
    size_t size;
    const uint8_t *bytes;
    int memory;      /* the process's mem file, or -1 */
    uint8_t *window; /* where the bytes are if there is one */
    bool has_read_past_end;
};

static inline struct stack_view stack_view_of_copy(uint64_t start, const void *bytes, size_t size) {
    return (struct stack_view){start, size, bytes, -1};
}

/* The thread must not run while it is read. Returns 0 or an errno; close the view in either case.
 */
int stack_view_open(struct stack_view *view, pid_t thread);
void stack_view_close(struct stack_view *view);

bool stack_view_load(struct stack_view *view, uint64_t address, uint64_t *word);

#endif

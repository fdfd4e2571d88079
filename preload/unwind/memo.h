/* Recognising a stack without walking it, by the trail of an earlier walk. A walk must finish one
 * frame to find the next; a trail's words can all be compared at once.
 *
 * A memo has one user at a time. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_MEMO_H
#define HEAPPROF_UNWIND_MEMO_H

#include "unwind/trail.h"
#include "unwind/unwind.h"

struct memo;

/* What the user wants to remember of a stack. It starts as zeros. */
struct memo_note {
    uint32_t words[9];
};

/* Makes a memo for stacks of up to `depth` frames. Returns NULL if there is no memory. */
struct memo *memo_create(uint32_t depth);
void memo_clear(struct memo *memo);

/* Returns NULL if the stack is not known. memo_begin_trail and memo_keep_trail may then follow,
 * around a walk from `start`. */
struct memo_note *memo_recall(struct memo *memo, const struct unwind_registers *start);
/* Returns NULL if this stack cannot be remembered. */
struct trail *memo_begin_trail(struct memo *memo, const struct unwind_registers *start);
/* Returns the stack's new note, or NULL if this stack cannot be remembered. */
struct memo_note *memo_keep_trail(struct memo *memo, const struct unwind_registers *start);

#endif

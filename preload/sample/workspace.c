#include "sample/workspace.h"

#include "base/assertion.h"
#include "base/counter.h"
#include "base/system.h"

/* Thousands of threads on a few processors may each be preempted while they hold a workspace. Those
 * beyond this many are used only while that lasts, so that few stay in the processors' caches. */
#define MOST_FAVOURED 64

/* The pool only grows, to the most samples that were ever in progress at once. */
static struct workspace *_Atomic pool;
static THREAD_LOCAL struct workspace *last_used;

static ALWAYS_INLINE bool try_to_borrow(struct workspace *workspace) {
    /* Pairs with the release in workspace_return. */
    return counter_replace_byte(&workspace->borrowed, &(uint8_t){false}, true,
                                memory_order_acquire);
}

/* Returns the first workspace that is free, or a new one at the end of the pool. */
static COLD struct workspace *borrow_any(uint32_t depth) {
    struct workspace *_Atomic *link = &pool;
    struct workspace *workspace;
    uint32_t number = 0;
    /* Pairs with the release below. */
    for (; (workspace = atomic_load_explicit(link, memory_order_acquire)); number++) {
        /* The load is only a hint, which spares other processors' caches. */
        if (!atomic_load_explicit(&workspace->borrowed, memory_order_relaxed) &&
            try_to_borrow(workspace)) {
            return workspace;
        }
        link = &workspace->next;
    }
    /* A marker may follow the frames, and what follows the stacks must be aligned. */
    size_t size = sizeof *workspace + (depth + 3) / 2 * sizeof(ledger_ref[2]);
    if (!(workspace = system_map(size + last_stack_room(depth)))) {
        return NULL;
    }
    last_stack_start(&workspace->last, depth, (char *)workspace + size);
    atomic_init(&workspace->borrowed, true);
    for (;; number++) {
        struct workspace *rival = NULL;
        workspace->number = number;
        if (atomic_compare_exchange_strong_explicit(link, &rival, workspace, memory_order_acq_rel,
                                                    memory_order_acquire)) {
            return workspace;
        }
        link = &rival->next;
    }
}

HOT_PATH struct workspace *workspace_borrow(uint32_t depth) {
    struct workspace *workspace = last_used;
    if (UNLIKELY(!workspace || !try_to_borrow(workspace))) {
        workspace = borrow_any(depth);
        last_used = workspace && workspace->number < MOST_FAVOURED ? workspace : NULL;
    }
    return workspace;
}

void workspace_return(struct workspace *workspace) {
    ASSERT(workspace->borrowed);
    atomic_store_explicit(&workspace->borrowed, false, memory_order_release);
}

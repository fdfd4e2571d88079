#include "sample/workspace.h"

#include "base/assertion.h"
#include "base/counter.h"
#include "base/system.h"

/* The pool only grows, to the most samples that were ever in progress at once. */
static struct workspace *_Atomic pool;
static THREAD_LOCAL struct workspace *last_used;

static bool try_to_borrow(struct workspace *workspace) {
    /* The acquire pairs with the release in workspace_return. The load is only a hint. */
    uint8_t borrowed = atomic_load_explicit(&workspace->borrowed, memory_order_relaxed);
    while (!borrowed) {
        if (counter_replace_byte(&workspace->borrowed, &borrowed, true, memory_order_acquire)) {
            return true;
        }
    }
    return false;
}

/* Returns the first workspace that is free, or a new one at the end of the pool. */
static COLD struct workspace *borrow_any(uint32_t frame_count) {
    struct workspace *_Atomic *link = &pool;
    struct workspace *workspace;
    uint32_t number = 0;
    /* Pairs with the release below. */
    for (; (workspace = atomic_load_explicit(link, memory_order_acquire)); number++) {
        if (try_to_borrow(workspace)) {
            return workspace;
        }
        link = &workspace->next;
    }
    if (!(workspace = system_map(sizeof *workspace + frame_count * sizeof(uint64_t)))) {
        return NULL;
    }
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

struct workspace *workspace_borrow(uint32_t frame_count) {
    struct workspace *workspace = last_used;
    if (UNLIKELY(!workspace || !try_to_borrow(workspace))) {
        workspace = borrow_any(frame_count);
        last_used = workspace && workspace->number < WORKSPACE_MOST_MEMOS ? workspace : NULL;
    }
    return workspace;
}

void workspace_return(struct workspace *workspace) {
    ASSERT(workspace->borrowed);
    atomic_store_explicit(&workspace->borrowed, false, memory_order_release);
}

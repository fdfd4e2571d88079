#include "sample/attribution.h"

#include "base/frame.h"
#include "base/hash.h"
#include "ledger/sites.h"
#include "python/interpreter.h"
#include "sample/thread_name.h"
#include "sample/workspace.h"
#include "unwind/registry.h"

/* At this rate or below, samples come so often that lanes are worth their memory. */
#define DENSE_RATE 4096

static uint32_t stack_depth;
static bool uses_map;
static enum unwind_manner dense_manner = UNWIND_OFTEN, sparse_manner = UNWIND_SELDOM;

void attribution_start(uint32_t depth, bool is_exact) {
    stack_depth = depth;
    uses_map = is_exact;
}

void attribution_spare_stacks(void) {
    dense_manner = sparse_manner = UNWIND_ON_SMALL_STACK;
}

static COLD void change_ledger(struct workspace *workspace, struct ledger *ledger) {
    if (workspace->ledger_serial != 0) {
        memset(workspace->recent_sites, 0, sizeof workspace->recent_sites);
    }
    workspace->last.kept_count = 0;
    workspace->ledger_serial = ledger->serial;
    if (uses_map) {
        ledger_use_map(ledger);
    }
}

static NOINLINE ledger_ref intern_new_frames(struct ledger *ledger, struct workspace *workspace) {
    struct last_stack *last = &workspace->last;
    if (UNLIKELY(last_stack_is_too_deep(last))) {
        return sites_intern_cut_stack(ledger, last_stack_frames(last), last->depth,
                                      registry_describe);
    }
    uint32_t count = last->kept_count < last->frame_count ? last->kept_count : last->frame_count;
    ledger_ref stack = workspace->stacks[count];
    while (count < last->frame_count &&
           (stack = sites_intern_frame(ledger, stack, last->frames_end - 1 - count,
                                       registry_describe)) != 0) {
        workspace->stacks[++count] = stack;
    }
    last->kept_count = count;
    return stack;
}

/* A walk that has met the last one must have found what a whole walk finds. Walking every time
 * would make the tests slow, so only some are compared. */
static bool is_met_rightly(struct last_stack *last, const struct unwind_registers *caller,
                           enum unwind_manner manner) {
    enum { ONE_IN = 13 };
    static THREAD_LOCAL uint8_t walks;
    if (++walks % ONE_IN != 0) {
        return true;
    }
    uint64_t hashes[2];
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        if (i > 0) {
            unwind_walk(last, last->levels, caller, manner);
        }
        bool is_too_deep = last_stack_is_too_deep(last);
        hashes[i] = hash_bytes(is_too_deep, last_stack_frames(last),
                               (is_too_deep ? last->depth : last->frame_count) * sizeof(uint64_t));
    }
    /* Rules cannot be learnt while another thread forks. */
    return hashes[0] == hashes[1] || last->has_marker;
}

static ALWAYS_INLINE ledger_ref find_stack(struct ledger *ledger, struct workspace *workspace,
                                           const struct unwind_registers *caller,
                                           enum unwind_manner manner) {
    if (UNLIKELY(workspace->ledger_serial != ledger->serial)) {
        change_ledger(workspace, ledger);
    }
    struct last_stack *last = &workspace->last;
    unwind_stack(last, caller, manner);
    ASSERT(last->has_marker || is_met_rightly(last, caller, manner));
    ledger_ref woven;
    if (UNLIKELY(python_state() != PYTHON_ABSENT) &&
        python_find_stack(ledger, last, &workspace->python, &woven)) {
        return woven;
    }
    return last->frame_count <= last->kept_count && LIKELY(last->frame_count <= last->depth)
               ? workspace->stacks[last->frame_count]
               : intern_new_frames(ledger, workspace);
}

static NOINLINE ledger_ref intern_site(struct ledger *ledger, ledger_ref stack, struct site_key key,
                                       uint8_t thread) {
    key.thread_name = thread_name_record(ledger, thread);
    return sites_intern(ledger, stack, key);
}

HOT_PATH ledger_ref attribution_find_site(struct ledger *ledger, enum site_kind kind, uint64_t size,
                                          uint32_t rate, const struct unwind_registers *caller) {
    uint8_t size_class = sites_size_class(size);
    struct workspace *workspace = workspace_borrow(stack_depth);
    if (UNLIKELY(!workspace)) {
        return intern_site(ledger, 0, (struct site_key){0}, 0);
    }
    bool is_dense = rate <= DENSE_RATE;
    ledger_ref stack =
        find_stack(ledger, workspace, caller, is_dense ? dense_manner : sparse_manner);
    uint8_t thread = thread_name_own();
    uint64_t key = (uint64_t)stack << 24 | (uint32_t)thread << 16 | kind << 8 | size_class;
    struct recent_site *recent =
        &workspace->recent_sites[key * HASH_MULTIPLIER >> (64 - WORKSPACE_RECENT_BITS)];
    if (UNLIKELY(recent->key != key || recent->rate != rate)) {
        uint16_t lane = is_dense ? workspace->number % LEDGER_LANES : 0;
        ledger_ref site = intern_site(
            ledger, stack, (struct site_key){rate, size_class, (uint8_t)kind, lane}, thread);
        /* Each sample that finds no room counts as a loss. */
        *recent = (struct recent_site){key, site == LEDGER_OVERFLOW_SITE ? 0 : rate, site};
    }
    ledger_ref site = recent->site;
    workspace_return(workspace);
    return site;
}

ledger_ref attribution_find_stack(struct ledger *ledger, const struct unwind_registers *caller) {
    struct workspace *workspace = workspace_borrow(stack_depth);
    if (UNLIKELY(!workspace)) {
        return 0;
    }
    /* Unlike malloc, mmap is called by handlers whose stack has room for little else. */
    ledger_ref stack = find_stack(ledger, workspace, caller, UNWIND_ON_SMALL_STACK);
    workspace_return(workspace);
    return stack;
}

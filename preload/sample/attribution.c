#include "sample/attribution.h"

#include "ledger/sites.h"
#include "sample/workspace.h"
#include "unwind/registry.h"

/* At this rate or below, samples come so often that memos and lanes are worth their memory. */
#define DENSE_RATE 4096

/* A memo's note holds the stack, and the sites that were last used with it. */
enum { NOTE_STACK, NOTE_FIRST_SITE, NOTE_SITES = COUNT_OF((struct memo_note){0}.words) - 1 };

static uint32_t stack_depth;

void attribution_start(uint32_t depth) {
    stack_depth = depth;
}

static ledger_ref walk(struct ledger *ledger, struct workspace *workspace,
                       const struct unwind_registers *caller, struct trail *trail,
                       enum learn_place place) {
    uint32_t depth = unwind_stack(caller, workspace->frames, stack_depth, trail, place);
    return sites_intern_stack(ledger, workspace->frames, depth, registry_describe);
}

static COLD struct memo *renew_memo(struct ledger *ledger, struct workspace *workspace) {
    if (!workspace->memo && workspace->number < WORKSPACE_MOST_MEMOS) {
        workspace->memo = memo_create(stack_depth);
    }
    if (workspace->memo) {
        memo_clear(workspace->memo);
        workspace->memo_ledger = ledger->serial;
        ledger_expect_many_blocks(ledger);
    }
    return workspace->memo;
}

/* A stack that the memo recalls must be the one that a walk finds. Walking every time would make
 * the tests slow, so only some recalls are compared. A stack of 0 means that the ledger had no
 * room. */
static bool is_recalled_rightly(struct ledger *ledger, struct workspace *workspace,
                                const struct unwind_registers *caller, ledger_ref stack) {
    enum { ONE_IN = 13 };
    return workspace->recalls++ % ONE_IN != 0 || stack == 0 ||
           walk(ledger, workspace, caller, NULL, LEARN_IN_PLACE) == stack;
}

static ledger_ref find_with_memo(struct ledger *ledger, struct workspace *workspace,
                                 struct site_key key, const struct unwind_registers *caller) {
    struct memo_note *note = memo_recall(workspace->memo, caller);
    LEDGER_ASSERT(ledger,
                  !note || is_recalled_rightly(ledger, workspace, caller, note->words[NOTE_STACK]));
    if (UNLIKELY(!note)) {
        ledger_ref stack = walk(ledger, workspace, caller,
                                memo_begin_trail(workspace->memo, caller), LEARN_IN_PLACE);
        if (!(note = memo_keep_trail(workspace->memo, caller))) {
            return sites_intern(ledger, stack, key);
        }
        note->words[NOTE_STACK] = stack;
    }
    ledger_ref *site = &note->words[NOTE_FIRST_SITE + key.size_class % NOTE_SITES];
    if (UNLIKELY(*site == 0 || !sites_has_key(ledger_record(ledger, *site), key))) {
        *site = sites_intern(ledger, note->words[NOTE_STACK], key);
    }
    return *site;
}

ledger_ref attribution_find_site(struct ledger *ledger, enum site_kind kind, uint64_t size,
                                 uint32_t rate, const struct unwind_registers *caller) {
    struct site_key key = {
        .rate = rate, .size_class = sites_size_class(size), .kind = (uint8_t)kind};
    struct workspace *workspace = workspace_borrow(stack_depth + 1);
    if (UNLIKELY(!workspace)) {
        return sites_intern(ledger, 0, key);
    }
    ledger_ref site;
    key.lane = rate <= DENSE_RATE ? workspace->number % LEDGER_LANES : 0;
    if (rate <= DENSE_RATE &&
        (LIKELY(workspace->memo_ledger == ledger->serial) || renew_memo(ledger, workspace))) {
        site = find_with_memo(ledger, workspace, key, caller);
    } else {
        site = sites_intern(ledger, walk(ledger, workspace, caller, NULL, LEARN_IN_PLACE), key);
    }
    workspace_return(workspace);
    return site;
}

ledger_ref attribution_find_stack(struct ledger *ledger, const struct unwind_registers *caller) {
    struct workspace *workspace = workspace_borrow(stack_depth + 1);
    if (UNLIKELY(!workspace)) {
        return 0;
    }
    /* Unlike malloc, mmap is called by handlers whose stack has room for little else. */
    ledger_ref stack = walk(ledger, workspace, caller, NULL, LEARN_ON_SIDE_STACK);
    workspace_return(workspace);
    return stack;
}

#include "sample/space_calls.h"

#include "sample/attribution.h"
#include "sample/busy.h"
#include "sample/process.h"

/* A signal handler may map memory while we record, and that is recorded too. The limit is for a
 * replaced clock_gettime or syscall that maps memory, which would recurse for ever. */
#define DEEPEST_NESTING 8

static void submit(struct ledger *ledger, struct space_change *change) {
    change->time = clock_monotonic();
    changes_submit(ledger, change);
}

uint64_t space_calls_record(struct space_change *change, const struct unwind_registers *caller) {
    if (UNLIKELY(process_rate() == 0)) {
        /* A new mapping still ends those that it replaces. */
        if (change->kind != CHANGE_CREATE) {
            space_calls_follow(change);
        }
        return 0;
    }
    uint64_t serial = 0;
    struct ledger *ledger = NULL;
    if (LIKELY(busy_begin() < DEEPEST_NESTING) && UNLIKELY(!(ledger = process_ledger()))) {
        ledger = process_require_ledger_for_space();
    }
    if (LIKELY(ledger)) {
        change->ticket = changes_draw_ticket();
        change->stack = attribution_find_stack(ledger, caller);
        serial = change->stack != 0 ? ledger->serial : 0;
        if (serial != 0 || change->kind != CHANGE_CREATE) {
            submit(ledger, change);
        }
    }
    busy_end();
    if (UNLIKELY(serial == 0)) {
        process_count_loss(LEDGER_LOST_MAPPINGS);
    }
    return serial;
}

void space_calls_continue(struct space_change *change, uint64_t ledger_serial) {
    uint32_t nesting = busy_begin();
    struct ledger *ledger = process_ledger();
    if (ledger && UNLIKELY(nesting >= DEEPEST_NESTING)) {
        ledger_count_loss(ledger, LEDGER_LOST_MAPPINGS, 1);
    } else if (ledger && (ledger_serial == 0 || ledger_serial == ledger->serial)) {
        submit(ledger, change);
    }
    busy_end();
}

void space_calls_follow(struct space_change *change) {
    /* No ledger has this number, so it can stand for any. */
    space_calls_continue(change, 0);
}

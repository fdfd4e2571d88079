#include "sample/space_calls.h"

#include "sample/attribution.h"
#include "sample/busy.h"
#include "sample/lease.h"
#include "sample/process.h"

/* A signal handler may map memory while we record, and that is recorded too. The limit is for a
 * replaced clock_gettime or syscall that maps memory, which would recurse for ever. */
#define DEEPEST_NESTING 8

static void submit(struct ledger *ledger, struct space_change *change) {
    change->time = clock_monotonic();
    changes_submit(ledger, change);
}

struct call_origin space_calls_find_origin(const struct unwind_registers *caller) {
    struct call_origin origin = {.is_wanted = process_rate() != 0 && lease_allows_sampling()};
    if (UNLIKELY(!origin.is_wanted)) {
        return origin;
    }
    struct ledger *ledger = NULL;
    if (LIKELY(busy_begin() < DEEPEST_NESTING) && UNLIKELY(!(ledger = process_ledger()))) {
        ledger = process_require_ledger_for_space();
    }
    if (LIKELY(ledger) && LIKELY((origin.stack = attribution_find_stack(ledger, caller)) != 0)) {
        origin.ledger_serial = ledger->serial;
    }
    busy_end();
    return origin;
}

bool space_calls_record(struct space_change *change, struct call_origin origin) {
    if (LIKELY(origin.stack != 0)) {
        change->ticket = changes_draw_ticket();
        change->stack = origin.stack;
        space_calls_continue(change, origin.ledger_serial);
        return true;
    }
    /* A new mapping still ends those that it replaces. */
    if (change->kind != CHANGE_CREATE) {
        space_calls_follow(change);
    }
    if (origin.is_wanted) {
        process_count_loss(LEDGER_LOST_MAPPINGS);
    }
    return false;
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

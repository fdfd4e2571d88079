/* One thread at a time applies changes. A thread that finds another at it, or a signal handler that
 * has interrupted it, posts its change and goes on. The applier leaves only when nothing is posted.
 *
 * One word, `posted`, says all of that: IDLE, APPLYING, or the address of the newest posting. */
#include "ledger/changes.h"

#include "base/clock.h"
#include "base/counter.h"
#include "ledger/pieces.h"
#include "ledger/threads.h"

enum { IDLE, APPLYING };

/* If others post faster than a thread can apply, it drops their changes after this many, so that
 * its own call returns. */
#define MOST_APPLIED_FOR_OTHERS (1 << 20)
/* An applier that has taken this long has most likely been jumped out of by a signal handler. */
#define LONGEST_APPLYING (10 * CLOCK_SECOND)

/* The order that matters is that of a system call and a ticket, or comes from the host's own
 * synchronisation. The increment's release pairs with the acquire in changes_last_ticket. */
static _Atomic uint64_t last_ticket;

uint64_t changes_draw_ticket(void) {
    return counter_add(&last_ticket, 1, memory_order_acq_rel) + 1;
}

uint64_t changes_last_ticket(void) {
    return atomic_load_explicit(&last_ticket, memory_order_acquire);
}

static void apply(struct ledger *ledger, const struct space_change *change) {
    if (change->kind < CHANGE_CREATE) {
        pieces_apply(ledger, change);
    } else {
        threads_apply(ledger, change);
    }
}

/* Returns the postings, oldest first. */
static struct space_posting *take_postings(struct space *space) {
    /* Pairs with the release in `post`. */
    uint64_t newest = atomic_exchange_explicit(&space->posted, APPLYING, memory_order_acquire);
    struct space_posting *oldest = NULL;
    while (newest != APPLYING) {
        struct space_posting *posting = (struct space_posting *)newest;
        newest = (uintptr_t)posting->next;
        posting->next = oldest;
        oldest = posting;
    }
    return oldest;
}

static COLD void apply_postings(struct ledger *ledger, uint64_t *applied) {
    for (struct space_posting *posting = take_postings(&ledger->space), *next; posting;
         posting = next) {
        if (++*applied <= MOST_APPLIED_FOR_OTHERS) {
            apply(ledger, &posting->change);
        } else {
            ledger_count_loss(ledger, LEDGER_LOST_MAPPINGS, 1);
        }
        next = posting->next;
        slot_pool_give(&ledger->space.postings, posting);
    }
}

/* The time only decides whether a loss is counted, so access to it is relaxed. */
static void set_applying_since(struct space *space, uint64_t time) {
    atomic_store_explicit(&space->applying_since, time, memory_order_relaxed);
}

static bool is_applier_stuck(const struct space *space, uint64_t now) {
    uint64_t since = atomic_load_explicit(&space->applying_since, memory_order_relaxed);
    return since != 0 && now > since + LONGEST_APPLYING;
}

/* Returns false if another thread is the applier. */
static bool try_to_apply(struct ledger *ledger, const struct space_change *change) {
    struct space *space = &ledger->space;
    /* Pairs with the release below. */
    if (!counter_replace(&space->posted, &(uint64_t){IDLE}, APPLYING, memory_order_acquire)) {
        return false;
    }
    set_applying_since(space, change->time);
    apply(ledger, change);
    for (uint64_t applied = 0;;) {
        set_applying_since(space, 0);
        /* Pairs with the acquire above, in the next applier. */
        if (LIKELY(counter_replace(&space->posted, &(uint64_t){APPLYING}, IDLE,
                                   memory_order_release))) {
            return true;
        }
        set_applying_since(space, change->time);
        apply_postings(ledger, &applied);
    }
}

/* Returns false if there is no applier to see the posting. */
static bool post(struct space *space, struct space_posting *posting) {
    /* The load is only a guess for the exchange. */
    uint64_t newest = atomic_load_explicit(&space->posted, memory_order_relaxed);
    while (newest != IDLE) {
        posting->next = (struct space_posting *)newest;
        /* Pairs with the acquire in take_postings. */
        if (counter_replace(&space->posted, &newest, (uintptr_t)posting, memory_order_release)) {
            return true;
        }
    }
    return false;
}

static COLD void post_or_apply(struct ledger *ledger, const struct space_change *change) {
    struct space *space = &ledger->space;
    struct space_posting *posting = slot_pool_take(&space->postings, &SPACE_POSTINGS);
    /* A stuck applier may yet come back, so the change is posted all the same. */
    if (!posting || is_applier_stuck(space, change->time)) {
        ledger_count_loss(ledger, LEDGER_LOST_MAPPINGS, 1);
    }
    if (!posting) {
        return;
    }
    posting->change = *change;
    while (!post(space, posting)) {
        if (try_to_apply(ledger, change)) {
            slot_pool_give(&space->postings, posting);
            return;
        }
    }
}

void changes_submit(struct ledger *ledger, const struct space_change *change) {
    if (UNLIKELY(!try_to_apply(ledger, change))) {
        post_or_apply(ledger, change);
    }
}

/* Only a new thread can safely tell its pthread_t: the variable in which its creator is given it
 * may be freed before pthread_create returns. So a thread reports its own beginning, and its
 * creator may have detached it by then. */
#include "ledger/threads.h"

#include "ledger/holdings.h"

static struct space_holding *find(const struct range_tree *tree, uint64_t thread) {
    return holdings_first(tree, thread, thread + 1);
}

/* The ticket of an early detachment is the last that had been drawn by then. */
static void remember_detachment(struct ledger *ledger, const struct space_change *change) {
    struct space *space = &ledger->space;
    struct space_holding *early = find(&space->early_detachments, change->start);
    if (!early && (early = slot_pool_take(&space->holdings, &SPACE_HOLDINGS))) {
        early->range = (struct range_node){change->start, change->start + 1};
        range_tree_add(&space->early_detachments, &early->range);
    }
    if (early) {
        early->ticket = change->last_ticket;
    } else {
        ledger_count_loss(ledger, LEDGER_LOST_MAPPINGS, 1);
    }
}

static void forget_detachment(struct space *space, struct range_node *early) {
    range_tree_remove(&space->early_detachments, early);
    slot_pool_give(&space->holdings, early);
}

/* Once no thread is starting, the detachments that are left were of threads that we do not know. */
static void finish_starting(struct space *space) {
    space->starting_threads -= space->starting_threads > 0;
    while (space->starting_threads == 0 && space->early_detachments.root) {
        forget_detachment(space, space->early_detachments.root);
    }
}

static void begin(struct ledger *ledger, const struct space_change *change) {
    struct space *space = &ledger->space;
    struct space_holding *earlier = find(&space->threads, change->start);
    if (earlier) {
        holdings_remove(ledger, earlier, change->time);
    }
    struct space_holding thread = {{change->start, change->start + 1},
                                   change->ticket,
                                   change->stack,
                                   (uint8_t)change->traits,
                                   SITE_THREAD_STACK};
    struct space_holding *early = find(&space->early_detachments, change->start);
    if (early) {
        thread.traits |= change->ticket <= early->ticket ? TRAIT_DETACHED : 0;
        forget_detachment(space, &early->range);
    }
    holdings_add(ledger, &thread, change->size, change->time);
    finish_starting(space);
}

static void add_trait(struct ledger *ledger, struct space_holding *thread, enum space_trait trait,
                      uint64_t now) {
    if (thread && (thread->traits |= (uint8_t)trait) == (TRAIT_DETACHED | TRAIT_ENDED)) {
        holdings_remove(ledger, thread, now);
    }
}

/* A thread that has ended may have been joined already, and its id given to one that is starting.
 */
static void detach(struct ledger *ledger, const struct space_change *change) {
    struct space_holding *thread = find(&ledger->space.threads, change->start);
    bool may_be_early = !thread || (thread->traits & TRAIT_ENDED);
    add_trait(ledger, thread, TRAIT_DETACHED, change->time);
    if (may_be_early && ledger->space.starting_threads > 0) {
        remember_detachment(ledger, change);
    }
}

static void join(struct ledger *ledger, const struct space_change *change) {
    struct space_holding *thread = find(&ledger->space.threads, change->start);
    if (thread && (thread->traits & TRAIT_ENDED) && thread->ticket <= change->last_ticket) {
        holdings_remove(ledger, thread, change->time);
    }
}

void threads_apply(struct ledger *ledger, const struct space_change *change) {
    switch (change->kind) {
    case CHANGE_CREATE:
        ledger->space.starting_threads++;
        break;
    case CHANGE_FAIL_TO_CREATE:
        finish_starting(&ledger->space);
        break;
    case CHANGE_BEGIN:
        begin(ledger, change);
        break;
    case CHANGE_END:
        add_trait(ledger, find(&ledger->space.threads, change->start), TRAIT_ENDED, change->time);
        break;
    case CHANGE_DETACH:
        detach(ledger, change);
        break;
    default:
        ASSERT(change->kind == CHANGE_JOIN);
        join(ledger, change);
    }
}

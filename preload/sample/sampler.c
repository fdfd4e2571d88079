#include "sample/sampler.h"

#include "sample/attribution.h"
#include "sample/busy.h"
#include "sample/countdown.h"
#include "sample/filter.h"
#include "sample/process.h"
#include "sample/sample_clock.h"
#include "sample/weight.h"

/* A signal handler may allocate while we sample, and that is recorded too. The limit is for a
 * replaced clock_gettime or syscall that allocates, which would recurse for ever. */
#define DEEPEST_NESTING 3

static THREAD_LOCAL struct {
    uint64_t last_key;
    uint32_t samples;
} thread;

/* Access is relaxed, since this flag only chooses a message. */
static _Atomic bool seen_any;

bool sampler_seen_any(void) {
    return atomic_load_explicit(&seen_any, memory_order_relaxed);
}

struct sampler_ticket sampler_take_ticket(uint64_t size) {
    if (UNLIKELY(!sampler_seen_any())) {
        atomic_store_explicit(&seen_any, true, memory_order_relaxed);
    }
    return (struct sampler_ticket){countdown_restart(size), thread.samples};
}

static uint64_t time_now(void) {
    return process_rate() == 1 ? sample_clock_recent() : clock_monotonic();
}

static uint64_t record(uint32_t rate, struct sampler_block block, uint64_t size,
                       const struct unwind_registers *caller) {
    struct ledger *ledger = process_ledger();
    if (UNLIKELY(!ledger) && !(ledger = process_require_ledger())) {
        return 0;
    }
    ledger_expect_block(ledger, block.key);
    struct weight weight =
        rate == 1 ? (struct weight){size, 1} : weight_of_sample(size, rate, countdown_random());
    enum site_kind kind = block.key == block.address ? SITE_HEAP : SITE_POOL;
    struct ledger_block entry = {.key = block.key,
                                 .bytes = weight.bytes,
                                 .objects = weight.objects,
                                 .site = attribution_find_site(ledger, kind, size, rate, caller),
                                 .size = size};
    /* The time is read after the stack walk, which is not part of the block's life. */
    entry.born = time_now();
    bool was_there = filter_may_hold(block.address) &&
                     UNLIKELY(ledger_drop_stale_block(ledger, block.key, entry.born));
    int change = ledger_add_block(ledger, &entry) - was_there;
    if (LIKELY(change != 0)) {
        filter_change(block.address, change);
    }
    return entry.born + (entry.born == 0);
}

uint64_t sampler_record(struct sampler_ticket ticket, struct sampler_block block, uint64_t size,
                        const struct unwind_registers *caller) {
    /* An allocator may call one of our hooks to do its work, and that one has recorded it. */
    bool recorded = thread.samples != ticket.earlier_samples && thread.last_key == block.key;
    if (ticket.rate == 0 || block.address == 0 || UNLIKELY(recorded)) {
        return 0;
    }
    uint64_t now = 0;
    uint32_t nesting = busy_begin();
    if (LIKELY(nesting < DEEPEST_NESTING)) {
        now = record(ticket.rate, block, size, caller);
    }
    if (UNLIKELY(now == 0)) {
        process_count_loss(LEDGER_LOST_SAMPLES);
    }
    busy_end();
    /* A signal handler's block is not the one that the interrupted call will return. */
    if (nesting == 0) {
        thread.samples++;
        thread.last_key = block.key;
    }
    return now;
}

void sampler_remove(struct sampler_block block, struct sampler_removal *removal) {
    busy_begin();
    struct ledger *ledger = block.address != 0 ? process_ledger() : NULL;
    if (ledger && ledger_take_block(ledger, block.key, &removal->block)) {
        filter_change(block.address, -1);
        removal->ledger_serial = ledger->serial;
        removal->address = block.address;
        /* If this address comes back, it is a new block. */
        thread.last_key = thread.last_key == block.key ? 0 : thread.last_key;
    } else {
        removal->ledger_serial = 0;
    }
    busy_end();
}

/* Returns NULL if the block was no sample, or a signal handler has forked since its removal. Serial
 * numbers are compared because the child's ledger may have the same address. */
static struct ledger *ledger_of(const struct sampler_removal *removal) {
    struct ledger *ledger = process_ledger();
    return ledger && ledger->serial == removal->ledger_serial ? ledger : NULL;
}

void sampler_count_free(const struct sampler_removal *removal) {
    bool may_read_clock = busy_begin() < DEEPEST_NESTING;
    struct ledger *ledger = ledger_of(removal);
    if (ledger) {
        ledger_count_free(ledger, &removal->block,
                          may_read_clock ? time_now() : removal->block.born);
    }
    busy_end();
}

void sampler_restore(const struct sampler_removal *removal) {
    busy_begin();
    struct ledger *ledger = ledger_of(removal);
    if (ledger && ledger_restore_block(ledger, &removal->block)) {
        filter_change(removal->address, 1);
    }
    busy_end();
}

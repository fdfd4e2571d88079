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
/* A dump or a kill may come during a resize. The history then keeps the past of a block that weighs
 * this much. Smaller blocks are soon resized, and matter little. */
#define LEAST_NOTED_ABSENCE (UINT64_C(64) << 10)

static THREAD_LOCAL struct {
    uint64_t last_key; /* inverted, or a leak checker would take it for a pointer to the block */
    uint32_t samples;
} thread;

HOT_PATH struct sampler_ticket sampler_take_ticket(uint64_t size) {
    return (struct sampler_ticket){countdown_restart(size), thread.samples};
}

static ALWAYS_INLINE uint64_t time_now(uint32_t rate) {
    return LIKELY(rate == 1) ? sample_clock_recent() : clock_monotonic();
}

static ALWAYS_INLINE uint64_t record(struct sampler_ticket ticket, struct sampler_block block,
                                     uint64_t size, const struct unwind_registers *caller) {
    struct ledger *ledger = process_ledger();
    if (UNLIKELY(!ledger) && !(ledger = process_require_ledger())) {
        return 0;
    }
    /* These two arrive during the stack walk. */
    _Atomic uint8_t *counter = filter_counter(block.address);
    __builtin_prefetch(counter);
    ledger_expect_block(ledger, block.key);
    uint32_t rate = ticket.rate;
    struct weight weight =
        rate == 1 ? (struct weight){size, 1} : weight_of_sample(size, rate, countdown_random());
    enum site_kind kind = block.key == block.address ? SITE_HEAP : SITE_POOL;
    struct ledger_block entry = {.key = block.key,
                                 .bytes = weight.bytes,
                                 .objects = weight.objects,
                                 .site = attribution_find_site(ledger, kind, size, rate, caller),
                                 .size = size};
    /* The time is read after the stack walk, which is not part of the block's life. But a resized
     * block follows the old one at once, or the history would show a gap between them. */
    entry.born = ticket.born != 0 ? ticket.born : time_now(rate);
    uint8_t count = atomic_load_explicit(counter, memory_order_relaxed);
    if (UNLIKELY(count & FILTER_STUCK) && ledger_drop_stale_block(ledger, block.key, entry.born)) {
        filter_change(block.address, -1);
    }
    enum block_home home = ledger_add_block(ledger, &entry);
    if (home == BLOCK_IN_TABLE) {
        filter_change(block.address, 1);
    } else if (UNLIKELY(!(count & FILTER_MAPPED)) && home == BLOCK_IN_MAP) {
        atomic_fetch_or_explicit(counter, FILTER_MAPPED, memory_order_relaxed);
    }
    return entry.born + (entry.born == 0);
}

HOT_PATH uint64_t sampler_record(struct sampler_ticket ticket, struct sampler_block block,
                                 uint64_t size, const struct unwind_registers *caller) {
    /* An allocator's operator new may fall back on malloc, which has then recorded the block. */
    bool recorded = thread.samples != ticket.earlier_samples && thread.last_key == ~block.key;
    if (ticket.rate == 0 || block.address == 0 || UNLIKELY(recorded)) {
        return 0;
    }
    uint64_t now = 0;
    uint32_t nesting = busy_begin();
    if (LIKELY(nesting < DEEPEST_NESTING)) {
        now = record(ticket, block, size, caller);
    }
    if (UNLIKELY(now == 0)) {
        process_count_loss(LEDGER_LOST_SAMPLES);
    }
    busy_end();
    /* A signal handler's block is not the one that the interrupted call will return. */
    if (nesting == 0) {
        thread.samples++;
        thread.last_key = ~block.key;
    }
    return now;
}

/* Takes the block out of the ledger, if it was a sample. */
static ALWAYS_INLINE struct ledger *take(struct sampler_block block, struct ledger_block *taken) {
    struct ledger *ledger = block.address != 0 ? process_ledger() : NULL;
    enum block_home home = ledger ? ledger_take_block(ledger, block.key, taken) : BLOCK_NOWHERE;
    if (home == BLOCK_NOWHERE) {
        return NULL;
    }
    if (home == BLOCK_IN_TABLE) {
        filter_change(block.address, -1);
    }
    /* If this address comes back, it is a new block. */
    if (thread.last_key == ~block.key) {
        thread.last_key = 0;
    }
    return ledger;
}

static ALWAYS_INLINE uint64_t time_of_end(const struct ledger_block *block, uint32_t nesting) {
    return nesting < DEEPEST_NESTING ? time_now(process_rate()) : block->born;
}

HOT_PATH void sampler_free(struct sampler_block block) {
    uint32_t nesting = busy_begin();
    struct ledger_block taken;
    struct ledger *ledger = take(block, &taken);
    if (ledger) {
        ledger_count_free(ledger, &taken, time_of_end(&taken, nesting));
    }
    busy_end();
}

HOT_PATH void sampler_begin_resize(struct sampler_block block, struct sampler_removal *removal) {
    uint32_t nesting = busy_begin();
    struct ledger *ledger = take(block, &removal->block);
    removal->ledger_serial = ledger ? ledger->serial : 0;
    removal->address = block.address;
    removal->absent_since = 0;
    if (ledger && removal->block.bytes >= LEAST_NOTED_ABSENCE) {
        removal->absent_since = time_of_end(&removal->block, nesting);
        ledger_begin_absence(ledger, &removal->block, removal->absent_since);
    }
    busy_end();
}

/* Returns NULL if the block was no sample, or a signal handler has forked since its removal. Serial
 * numbers are compared because the child's ledger may have the same address. */
static struct ledger *ledger_of(const struct sampler_removal *removal) {
    struct ledger *ledger = process_ledger();
    return ledger && ledger->serial == removal->ledger_serial ? ledger : NULL;
}

HOT_PATH uint64_t sampler_end_resize(const struct sampler_removal *removal, bool was_freed) {
    uint32_t nesting = busy_begin();
    struct ledger *ledger = ledger_of(removal);
    uint64_t now = 0;
    if (ledger && was_freed) {
        now = time_of_end(&removal->block, nesting);
        ledger_count_free(ledger, &removal->block, now);
    } else if (ledger && ledger_restore_block(ledger, &removal->block)) {
        filter_change(removal->address, 1);
    }
    if (ledger && removal->absent_since != 0) {
        ledger_end_absence(ledger, &removal->block, removal->absent_since);
    }
    busy_end();
    return now;
}

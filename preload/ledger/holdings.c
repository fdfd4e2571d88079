#include "ledger/holdings.h"

#include "ledger/blocks.h"
#include "ledger/history.h"
#include "ledger/sites.h"
#include "ledger/tally.h"

static struct range_tree *tree_of(struct ledger *ledger, const struct space_holding *holding) {
    return holding->kind == SITE_THREAD_STACK ? &ledger->space.threads : &ledger->space.pieces;
}

static uint64_t key_of(const struct space_holding *holding) {
    return holding->range.start |
           (holding->kind == SITE_THREAD_STACK ? LEDGER_THREAD_MARK : LEDGER_MAPPING_MARK);
}

static void count_held(struct ledger *ledger, enum site_kind kind, uint64_t change) {
    /* There is one writer at a time, and the figure orders nothing. */
    _Atomic uint64_t *held = &ledger_header(ledger)->mapped_bytes;
    if (!site_kind_is_uncounted(kind)) {
        atomic_store_explicit(held, atomic_load_explicit(held, memory_order_relaxed) + change,
                              memory_order_relaxed);
    }
}

/* Puts a copy of the holding into its tree, and the block into the table. `new_bytes` of the block
 * are not yet counted at its site. */
static bool enter(struct ledger *ledger, const struct space_holding *wanted,
                  struct ledger_block block, uint64_t new_objects, uint64_t new_bytes) {
    block.key = key_of(wanted);
    struct space_holding *holding =
        block.site != 0 ? slot_pool_take(&ledger->space.holdings, &SPACE_HOLDINGS) : NULL;
    struct ledger_entry *entry = holding ? blocks_claim(ledger, block.key) : NULL;
    if (UNLIKELY(!entry)) {
        if (holding) {
            slot_pool_give(&ledger->space.holdings, holding);
        }
        ledger_count_loss(ledger, LEDGER_LOST_MAPPINGS, 1);
        return false;
    }
    *holding = *wanted;
    range_tree_add(tree_of(ledger, holding), &holding->range);
    struct ledger_site *site = ledger_record(ledger, block.site);
    tally_add(&site->allocated, new_objects, new_bytes);
    count_held(ledger, holding->kind, new_bytes);
    blocks_publish(entry, &block);
    return true;
}

/* The reverse of `enter`, but it counts nothing. Returns false in a ledger that a fork has wiped.
 */
static bool withdraw(struct ledger *ledger, struct space_holding *holding,
                     struct ledger_block *block) {
    bool was_there = blocks_remove(ledger, key_of(holding), block) && block->site != 0;
    LEDGER_ASSERT(ledger, was_there);
    range_tree_remove(tree_of(ledger, holding), &holding->range);
    slot_pool_give(&ledger->space.holdings, holding);
    return was_there;
}

static uint64_t bin_time_in(const struct ledger *ledger, uint64_t time) {
    return bin_time(ledger_header(ledger)->identity.clock_origin, time);
}

static void count_freed(struct ledger *ledger, enum site_kind kind,
                        const struct ledger_block *block, uint64_t now) {
    struct ledger_site *site = ledger_record(ledger, block->site);
    uint64_t born = bin_time_in(ledger, block->born);
    uint64_t freed = bin_time_in(ledger, now);
    if (born < freed && !site_kind_is_uncounted(kind)) {
        history_record(ledger, site, block->bytes, born, freed);
    }
    tally_add(&site->freed_late, block->objects, block->bytes);
    LEDGER_ASSERT(ledger, tally_is_sound(site));
    count_held(ledger, kind, -block->bytes);
}

void holdings_add(struct ledger *ledger, const struct space_holding *wanted, uint64_t bytes,
                  uint64_t now) {
    struct site_key key = {.rate = 1, .size_class = sites_size_class(bytes), .kind = wanted->kind};
    struct ledger_block block = {.bytes = bytes,
                                 .born = now,
                                 .site = sites_try_to_intern(ledger, wanted->stack, key),
                                 .objects = 1,
                                 .size = bytes};
    history_note_time(ledger, bin_time_in(ledger, now));
    enter(ledger, wanted, block, 1, bytes);
}

void holdings_remove(struct ledger *ledger, struct space_holding *holding, uint64_t now) {
    enum site_kind kind = holding->kind;
    struct ledger_block block;
    if (withdraw(ledger, holding, &block)) {
        count_freed(ledger, kind, &block, now);
    }
}

/* Keeps one side of a piece that has been withdrawn, and takes that off what is to be freed. The
 * first side to be kept is still the same object. */
static void keep_side(struct ledger *ledger, struct space_holding side, uint64_t start,
                      uint64_t end, struct ledger_block *freed) {
    side.range = (struct range_node){start, end};
    struct ledger_block kept = *freed;
    kept.bytes = kept.size = end - start;
    kept.objects = 1;
    if (enter(ledger, &side, kept, 1 - freed->objects, 0)) {
        freed->bytes -= kept.bytes;
        freed->objects = 0;
    }
}

void holdings_cut(struct ledger *ledger, struct space_holding *piece, uint64_t start, uint64_t end,
                  uint64_t now) {
    struct space_holding whole = *piece;
    ASSERT(whole.kind != SITE_THREAD_STACK && start < whole.range.end && whole.range.start < end);
    struct ledger_block freed;
    if (!withdraw(ledger, piece, &freed)) {
        return;
    }
    if (whole.range.start < start) {
        keep_side(ledger, whole, whole.range.start, start, &freed);
    }
    if (end < whole.range.end) {
        keep_side(ledger, whole, end, whole.range.end, &freed);
    }
    count_freed(ledger, whole.kind, &freed, now);
}

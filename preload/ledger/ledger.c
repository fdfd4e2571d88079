#include "ledger/ledger.h"

#include "base/system.h"
#include "base/text.h"
#include "ledger/block_map.h"
#include "ledger/blocks.h"
#include "ledger/extents.h"
#include "ledger/file.h"
#include "ledger/history.h"
#include "ledger/peak.h"
#include "ledger/resident_log.h"

/* Access is relaxed, since this counter only hands out numbers. */
static _Atomic uint64_t last_serial;

struct ledger *ledger_create(const struct ledger_identity *identity, uint64_t memory_cap,
                             struct ledger_home home) {
    ASSERT(memory_cap >= LEDGER_SMALLEST_CAP);
    struct ledger *ledger = system_map(sizeof *ledger);
    if (!ledger) {
        if (home.shared) {
            system_unmap(home.shared, ledger_extent_size(0));
        }
        return NULL;
    }
    ledger->home = home;
    ledger->serial = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
    struct ledger_header *header = (void *)extents_require(ledger, 0);
    if (header) {
        header->version = LEDGER_VERSION;
        header->identity = *identity;
        header->memory_cap = memory_cap;
        header->has_history = true;
        header->first_record = sizeof *header / LEDGER_REF_UNIT;
        atomic_init(&header->next_record, header->first_record);
        header->magic = LEDGER_MAGIC;
    }
    /* The first level comes now, so that records cannot take all of a small cap. */
    if (!header || !extents_require(ledger, LEDGER_RECORD_EXTENTS)) {
        ledger_discard(ledger);
        return NULL;
    }
    return ledger;
}

void ledger_name_file(struct ledger *ledger) {
    file_take_name(ledger);
}

void ledger_discard(struct ledger *ledger) {
    file_remove(ledger);
    ledger_destroy(ledger);
}

void ledger_destroy(struct ledger *ledger) {
    for (unsigned extent = 0; extent < LEDGER_EXTENTS; extent++) {
        char *base = ledger_extent(ledger, extent);
        if (base) {
            system_unmap(base, ledger_extent_size(extent));
        }
    }
    block_map_destroy(ledger);
    slot_pool_destroy(&ledger->space.holdings, &SPACE_HOLDINGS);
    slot_pool_destroy(&ledger->space.postings, &SPACE_POSTINGS);
    system_unmap(ledger, sizeof *ledger);
}

void ledger_detach(struct ledger *ledger) {
    for (unsigned extent = 0; !ledger_is_private(ledger) && extent < LEDGER_EXTENTS; extent++) {
        if (ledger_extent(ledger, extent)) {
            system_blank(ledger_extent(ledger, extent), ledger_extent_size(extent));
        }
    }
    ledger->home = (struct ledger_home){0};
}

bool ledger_note_attachment(struct ledger *ledger) {
    ledger_ref ref = extents_allocate(ledger, RECORD_ATTACHMENT, sizeof(struct ledger_attachment));
    ledger_header(ledger)->attachment = ref;
    return ref != 0;
}

/* The header's figures are statistics that order nothing, so all access to them is relaxed. */

void ledger_set_period(struct ledger *ledger, uint32_t rate) {
    atomic_store_explicit(&ledger_header(ledger)->period, rate, memory_order_relaxed);
}

void ledger_note_exit(struct ledger *ledger, uint64_t now) {
    atomic_store_explicit(&ledger_header(ledger)->exited, now, memory_order_relaxed);
    if (!ledger_is_private(ledger)) {
        struct resident_reading reading =
            resident_read_own(bin_time(ledger_header(ledger)->identity.clock_origin, now));
        resident_log_add(ledger, &reading);
        atomic_store_explicit(&ledger_header(ledger)->resident_at_exit,
                              reading.bytes[RESIDENT_TOTAL], memory_order_relaxed);
    }
}

void ledger_note_successor(struct ledger *ledger, const char *name) {
    struct ledger_header *header = ledger_header(ledger);
    text_format(header->successor, sizeof header->successor, "%s", name);
}

void ledger_note_child_starting(struct ledger *ledger) {
    ledger_header(ledger)->starting_children++;
}

/* This is sequentially consistent, so `run` has the first count once it has seen the second. */
void ledger_note_child_started(struct ledger *ledger, bool has_handed_over) {
    ledger_header(ledger)->unreached_children += !has_handed_over;
    ledger_header(ledger)->starting_children--;
}

/* The time is stored only every 65 microseconds, so that threads do not fight over it. */
static void note_time(_Atomic uint64_t *latest, uint64_t now) {
    if (UNLIKELY(now > (atomic_load_explicit(latest, memory_order_relaxed) | UINT16_MAX))) {
        atomic_store_explicit(latest, now, memory_order_relaxed);
    }
}

/* Threads that race may lose a count, which only blurs a hint. */
static void note_size(struct ledger_site *site, uint32_t size) {
    uint32_t last = atomic_load_explicit(&site->last_size, memory_order_relaxed);
    if (size == last) {
        return;
    }
    unsigned rises = atomic_load_explicit(&site->size_rises, memory_order_relaxed);
    unsigned falls = atomic_load_explicit(&site->size_falls, memory_order_relaxed);
    rises += size > last;
    falls += size < last;
    unsigned halve = (rises | falls) > UINT16_MAX;
    atomic_store_explicit(&site->last_size, size, memory_order_relaxed);
    atomic_store_explicit(&site->size_rises, (uint16_t)(rises >> halve), memory_order_relaxed);
    atomic_store_explicit(&site->size_falls, (uint16_t)(falls >> halve), memory_order_relaxed);
}

static ALWAYS_INLINE void count_allocated(struct ledger *ledger, const struct ledger_block *block) {
    struct ledger_site *site = ledger_record(ledger, block->site);
    peak_before_change(ledger, site);
    tally_add(&site->allocated, block->objects, block->bytes);
    note_time(&ledger_header(ledger)->latest_sample, block->born);
    if (UNLIKELY(block->size > LEDGER_SMALLEST_FOLLOWED_SIZE)) {
        note_size(site, block->size < UINT32_MAX ? (uint32_t)block->size : UINT32_MAX);
    }
    peak_count_allocated(ledger, site, block->bytes);
}

static NOINLINE void add_to_history(struct ledger *ledger, ledger_ref site, uint64_t birth,
                                    uint64_t bytes, uint64_t now) {
    struct ledger_header *header = ledger_header(ledger);
    uint64_t born = bin_time(header->identity.clock_origin, birth);
    uint64_t freed = bin_time(header->identity.clock_origin, now);
    if (!history_is_quiet(history_quiet_time(ledger), now)) {
        history_renew_quiet_time(ledger, now);
    }
    if (born < freed && bytes != 0) {
        history_record(ledger, ledger_record(ledger, site), bytes, born, freed);
    }
}

static ALWAYS_INLINE void count_freed(struct ledger *ledger, const struct ledger_block *block,
                                      bool soon, uint64_t now) {
    struct ledger_site *site = ledger_record(ledger, block->site);
    uint64_t quiet_time = history_quiet_time(ledger);
    if (UNLIKELY(block->born < quiet_time || !history_is_quiet(quiet_time, now))) {
        add_to_history(ledger, block->site, block->born, block->bytes, now);
    }
    peak_before_change(ledger, site);
    tally_add(soon ? &site->freed_soon : &site->freed_late, block->objects, block->bytes);
    LEDGER_ASSERT(ledger, tally_is_sound(site));
    peak_count_freed(ledger, site, block->bytes);
}

/* We will not see this block freed. Leaving it live would show a leak that may not exist. */
static void count_unfollowed(struct ledger *ledger, const struct ledger_block *block) {
    struct ledger_site *overflow = &ledger_header(ledger)->overflow;
    tally_add(&overflow->allocated, block->objects, block->bytes);
    tally_add(&overflow->freed_late, block->objects, block->bytes);
    ledger_count_loss(ledger, LEDGER_LOST_BLOCKS, 1);
}

void ledger_use_map(struct ledger *ledger) {
    block_map_start(ledger);
}

HOT_PATH void ledger_expect_block(const struct ledger *ledger, uint64_t key) {
    __builtin_prefetch(block_map_find(ledger, key), 1);
}

static COLD void count_stale(struct ledger *ledger, struct ledger_block stale, uint64_t now) {
    count_freed(ledger, &stale, false, now);
    ledger_count_loss(ledger, LEDGER_LOST_FREES, 1);
}

NOINLINE bool ledger_drop_stale_block(struct ledger *ledger, uint64_t key, uint64_t now) {
    struct ledger_block stale;
    if (LIKELY(!blocks_remove(ledger, key, &stale))) {
        return false;
    }
    count_stale(ledger, stale, now);
    return true;
}

static NOINLINE enum block_home add_to_table(struct ledger *ledger, struct ledger_block block) {
    struct ledger_entry *entry = blocks_claim(ledger, block.key);
    if (UNLIKELY(!entry)) {
        count_unfollowed(ledger, &block);
        return BLOCK_NOWHERE;
    }
    count_allocated(ledger, &block);
    blocks_publish(entry, &block);
    return BLOCK_IN_TABLE;
}

HOT_PATH enum block_home ledger_add_block(struct ledger *ledger, const struct ledger_block *block) {
    struct ledger_place *place = block_map_find(ledger, block->key);
    struct ledger_block stale;
    if (LIKELY(place) && UNLIKELY(block_map_remove(place, block->key, &stale))) {
        count_stale(ledger, stale, block->born);
    }
    if (UNLIKELY(!block_map_suits(block)) ||
        (UNLIKELY(!place) && !(place = block_map_add_leaf(ledger, block->key))) ||
        UNLIKELY(!block_map_claim(place, block->born))) {
        return add_to_table(ledger, *block);
    }
    count_allocated(ledger, block);
    block_map_publish(place, block);
    return BLOCK_IN_MAP;
}

HOT_PATH enum block_home ledger_take_block(struct ledger *ledger, uint64_t key,
                                           struct ledger_block *block) {
    struct ledger_place *place = block_map_find(ledger, key);
    if (LIKELY(place && block_map_remove(place, key, block))) {
        return BLOCK_IN_MAP;
    }
    /* With a copy, the caller's can stay in registers. */
    struct ledger_block copy;
    if (!blocks_remove(ledger, key, &copy)) {
        return BLOCK_NOWHERE;
    }
    *block = copy;
    return BLOCK_IN_TABLE;
}

void ledger_begin_absence(struct ledger *ledger, const struct ledger_block *block, uint64_t now) {
    add_to_history(ledger, block->site, block->born, block->bytes, now);
}

void ledger_end_absence(struct ledger *ledger, const struct ledger_block *block, uint64_t began) {
    add_to_history(ledger, block->site, block->born, -block->bytes, began);
}

HOT_PATH void ledger_count_free(struct ledger *ledger, const struct ledger_block *block,
                                uint64_t now) {
    count_freed(ledger, block, (int64_t)(now - block->born) < (int64_t)LEDGER_SHORT_LIFE, now);
}

bool ledger_restore_block(struct ledger *ledger, const struct ledger_block *block) {
    struct ledger_entry *entry = blocks_claim(ledger, block->key);
    if (entry) {
        blocks_publish(entry, block);
    } else {
        count_freed(ledger, block, false, ledger_header(ledger)->latest_sample);
        ledger_count_loss(ledger, LEDGER_LOST_BLOCKS, 1);
    }
    return entry != NULL;
}

#include "ledger/blocks.h"

#include "base/counter.h"
#include "base/hash.h"
#include "ledger/extents.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)
#define TAG_WORDS (LEDGER_BUCKET_SLOTS / 8)

struct hashed_key {
    uint64_t position;
    uint64_t tag;
};

/* A bucket and its entries, which lie `stride` apart. */
struct bucket_slots {
    struct ledger_bucket *bucket;
    struct ledger_entry *entries;
    size_t stride;
};

static inline struct hashed_key hash_key(uint64_t key) {
    /* Neighbours within a mebibyte get neighbouring buckets. Programs allocate and free in runs, so
     * this spares dense sampling many cache misses. The last term spreads aligned addresses. */
    return (struct hashed_key){hash_word(key >> 20) + (key >> 6) + (key >> 12),
                               (key * HASH_MULTIPLIER) >> 56 | 1};
}

static inline unsigned level_count(const struct ledger *ledger) {
    /* Pairs with ledger_raise in blocks_claim, which comes before the level holds anything. */
    return atomic_load_explicit(&ledger->last_level, memory_order_acquire) + 1;
}

static inline struct bucket_slots slots_at(void *extent, size_t count, size_t index) {
    struct ledger_bucket *buckets = extent;
    return (struct bucket_slots){buckets + index, (struct ledger_entry *)(buckets + count) + index,
                                 count};
}

static inline struct bucket_slots slots_in_level(const struct ledger *ledger, unsigned level,
                                                 uint64_t position) {
    size_t count = ledger_level_buckets(level);
    return slots_at(ledger_extent(ledger, LEDGER_RECORD_EXTENTS + level), count,
                    position & (count - 1));
}

/* Sets the top bit of each byte that is zero. It may set it in others too, but only above a byte
 * that is zero. */
static inline uint64_t zero_bytes(uint64_t word) {
    return (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
}

static inline unsigned lowest_byte(uint64_t marks) {
    return (unsigned)__builtin_ctzll(marks) / 8;
}

static inline struct ledger_entry *entry_at(struct bucket_slots slots, unsigned slot) {
    return slots.entries + slot * slots.stride;
}

/* All loads of tags and keys are relaxed: the thread that added this key handed the block over
 * through the host's own synchronisation, and entries of other keys are only compared. */
static ALWAYS_INLINE bool locate(const struct ledger *ledger, uint64_t key,
                                 struct bucket_slots *slots, unsigned *slot) {
    struct hashed_key hashed = hash_key(key);
    for (unsigned level = level_count(ledger); level-- > 0;) {
        *slots = slots_in_level(ledger, level, hashed.position);
        for (unsigned word = 0; word < TAG_WORDS; word++) {
            uint64_t tags = atomic_load_explicit(&slots->bucket->tags[word], memory_order_relaxed);
            for (uint64_t marks = zero_bytes(tags ^ hashed.tag * EACH_BYTE); marks != 0;
                 marks &= marks - 1) {
                *slot = 8 * word + lowest_byte(marks);
                if (atomic_load_explicit(&entry_at(*slots, *slot)->key, memory_order_relaxed) ==
                    key) {
                    return true;
                }
            }
        }
    }
    return false;
}

static inline struct ledger_entry *claim_in_bucket(struct bucket_slots slots, uint64_t tag) {
    for (unsigned word = 0; word < TAG_WORDS; word++) {
        _Atomic uint64_t *target = &slots.bucket->tags[word];
        /* This load is relaxed, since it is only a guess for the exchange. */
        uint64_t tags = atomic_load_explicit(target, memory_order_relaxed);
        while (zero_bytes(tags) != 0) {
            unsigned byte = lowest_byte(zero_bytes(tags));
            /* Pairs with the release in blocks_remove: the last owner is done with the entry. */
            if (counter_replace(target, &tags, tags | tag << 8 * byte, memory_order_acquire)) {
                return entry_at(slots, 8 * word + byte);
            }
        }
    }
    return NULL;
}

static bool holds(const struct ledger *ledger, uint64_t key) {
    struct bucket_slots slots;
    unsigned slot;
    return locate(ledger, key, &slots, &slot);
}

struct ledger_entry *blocks_claim(struct ledger *ledger, uint64_t key) {
    LEDGER_ASSERT(ledger, key != 0 && !holds(ledger, key));
    struct hashed_key hashed = hash_key(key);
    for (unsigned levels = level_count(ledger);; levels++) {
        /* Try the largest level first, which is also where a look-up starts. */
        for (unsigned level = levels; level-- > 0;) {
            struct ledger_entry *entry =
                claim_in_bucket(slots_in_level(ledger, level, hashed.position), hashed.tag);
            if (LIKELY(entry)) {
                LEDGER_ASSERT(ledger, entry->key == 0);
                return entry;
            }
        }
        if (levels == LEDGER_BLOCK_LEVELS ||
            !extents_require(ledger, LEDGER_RECORD_EXTENTS + levels)) {
            return NULL;
        }
        ledger_raise(&ledger->last_level, levels);
    }
}

static inline uint64_t pack_sizes(const struct ledger_block *block) {
    uint64_t excess = block->bytes - block->size;
    return LIKELY(excess == 0) || block->size >> 31 != 0 || excess >> 32 != 0
               ? block->bytes & ~LEDGER_TWO_SIZES
               : LEDGER_TWO_SIZES | block->size << 32 | excess;
}

void blocks_publish(struct ledger_entry *entry, const struct ledger_block *block) {
    /* All these stores pair with the acquires in read_entry. A visitor that sees the key sees its
     * fields, and one that sees a new field sees that the old key has gone. */
    atomic_store_explicit(&entry->born, block->born, memory_order_release);
    atomic_store_explicit(&entry->sizes, pack_sizes(block), memory_order_release);
    atomic_store_explicit(&entry->site, block->site, memory_order_release);
    atomic_store_explicit(&entry->objects, block->objects, memory_order_release);
    atomic_store_explicit(&entry->key, block->key, memory_order_release);
}

static inline struct ledger_block read_entry(const struct ledger_entry *entry) {
    struct ledger_block block;
    block.key = atomic_load_explicit(&entry->key, memory_order_acquire);
    block.born = atomic_load_explicit(&entry->born, memory_order_acquire);
    block.size = block.bytes = atomic_load_explicit(&entry->sizes, memory_order_acquire);
    if (block.bytes & LEDGER_TWO_SIZES) {
        block.size = (block.bytes & ~LEDGER_TWO_SIZES) >> 32;
        block.bytes = block.size + (uint32_t)block.bytes;
    }
    block.site = atomic_load_explicit(&entry->site, memory_order_acquire);
    block.objects = atomic_load_explicit(&entry->objects, memory_order_acquire);
    return block;
}

bool blocks_remove(const struct ledger *ledger, uint64_t key, struct ledger_block *block) {
    struct bucket_slots slots;
    unsigned slot;
    if (!locate(ledger, key, &slots, &slot)) {
        return false;
    }
    struct ledger_entry *entry = entry_at(slots, slot);
    *block = read_entry(entry);
    /* This store is relaxed: the release below orders it, and pairs with the acquire in
     * claim_in_bucket. */
    atomic_store_explicit(&entry->key, 0, memory_order_relaxed);
    counter_add(&slots.bucket->tags[slot / 8], -(hash_key(key).tag << 8 * (slot % 8)),
                memory_order_release);
    return true;
}

/* Returns false if the entry is empty or changed under us. An address may come back at once, so the
 * time of birth is compared as well as the key. */
static bool read_steady_entry(const struct ledger_entry *entry, struct ledger_block *block) {
    *block = read_entry(entry);
    struct ledger_block again = read_entry(entry);
    return block->key != 0 && again.key == block->key && again.born == block->born;
}

void blocks_visit_level(void *extent, size_t size,
                        void (*visit)(void *context, const struct ledger_block *block),
                        void *context) {
    size_t count = size / LEDGER_BYTES_PER_BUCKET;
    for (size_t index = 0; index < count; index++) {
        struct bucket_slots slots = slots_at(extent, count, index);
        for (unsigned word = 0; word < TAG_WORDS; word++) {
            /* The load is relaxed, since the tags only spare us the entries that are empty. */
            uint64_t tags = atomic_load_explicit(&slots.bucket->tags[word], memory_order_relaxed);
            for (unsigned slot = 8 * word; tags != 0; slot++, tags >>= 8) {
                struct ledger_block block;
                if ((tags & 0xff) != 0 && read_steady_entry(entry_at(slots, slot), &block)) {
                    visit(context, &block);
                }
            }
        }
    }
}

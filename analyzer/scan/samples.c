#include "scan/samples.h"

#include "base/hash.h"
#include "profile/sink.h"
#include "profile/site_list.h"
#include "support/keyed.h"

struct reading {
    struct samples *samples;
    struct keyed sites, rows;
    VECTOR(uint32_t) row_of_site;
    VECTOR(enum site_kind) kind_of_site;
};

static void add_site(void *context, const struct site_reading *site) {
    struct reading *reading = context;
    struct site_list_key key = site_list_key_of(site);
    if (keyed_add(&reading->sites, &site->ref, sizeof site->ref) == reading->row_of_site.count) {
        VECTOR_PUSH(reading->row_of_site, keyed_add(&reading->rows, &key, sizeof key));
        VECTOR_PUSH(reading->kind_of_site, site->kind);
    }
}

static void add_block(void *context, const struct ledger_block *block) {
    struct reading *reading = context;
    uint32_t site = keyed_find(&reading->sites, &block->site, sizeof block->site);
    if (site == KEYED_ABSENT) {
        return;
    }
    uint32_t row = reading->row_of_site.items[site];
    if (reading->kind_of_site.items[site] == SITE_ARENA) {
        VECTOR_PUSH(reading->samples->arenas, {*block, .row = row});
    } else if ((block->key & LEDGER_MAPPING_MARK) == LEDGER_MAPPING_MARK) {
        VECTOR_PUSH(reading->samples->ranges, {*block, .row = row});
    } else if (block->key % 2 == 0) {
        VECTOR_PUSH(reading->samples->blocks, {*block, .row = row, .by_way_of = PROFILE_NONE});
    } else {
        /* The pool's own pointers would make any verdict on it a guess. */
        VECTOR_PUSH(reading->samples->objects, {*block, .row = row});
    }
}

void samples_read(struct samples *samples, const struct ledger *ledger) {
    struct reading reading = {samples};
    reader_visit_sites(ledger, add_site, &reading);
    reader_visit_blocks(ledger, add_block, &reading);
    samples->row_count = reading.rows.count;
    keyed_free(&reading.sites);
    keyed_free(&reading.rows);
    free(reading.row_of_site.items);
    free(reading.kind_of_site.items);
}

static uint32_t *slot_of(const struct samples *samples, uint64_t address) {
    size_t mask = ((size_t)1 << samples->slot_bits) - 1;
    size_t index = hash_word(address) & mask;
    while (samples->slots[index] != 0 &&
           samples->blocks.items[samples->slots[index] - 1].address != address) {
        index = (index + 1) & mask;
    }
    return &samples->slots[index];
}

struct sampled_block *samples_find(const struct samples *samples, uint64_t address) {
    uint32_t number = samples->slots ? *slot_of(samples, address) : 0;
    return number != 0 ? &samples->blocks.items[number - 1] : NULL;
}

/* Returns how many more samples have found their blocks. */
static size_t match(struct samples *samples, struct block_map *map, bool allows_headers) {
    size_t count = 0;
    FOR_EACH (sample, samples->blocks) {
        uint64_t address = sample->entry.key;
        struct heap_block block;
        if (sample->address == 0 && block_map_find(map, address, &block) &&
            (allows_headers || address == block.address) &&
            sample->entry.size <= block.address + block.size - address &&
            !samples_find(samples, block.address)) {
            sample->address = block.address;
            *slot_of(samples, block.address) = (uint32_t)(sample - samples->blocks.items) + 1;
            count++;
        }
    }
    return count;
}

static void remove_entries(struct ledger *ledger, const struct keyed *keys) {
    for (unsigned extent = 0; extent < LEDGER_EXTENTS; extent++) {
        const struct ledger_directory_entry *listed = &ledger_header(ledger)->directory[extent];
        char *level = listed->kind == EXTENT_BLOCKS ? ledger_extent(ledger, extent) : NULL;
        size_t buckets = level ? listed->size / LEDGER_BYTES_PER_BUCKET : 0;
        for (size_t i = 0; i < buckets * LEDGER_BUCKET_SLOTS; i++) {
            struct ledger_entry *entry =
                (struct ledger_entry *)(level + buckets * sizeof(struct ledger_bucket)) + i;
            uint64_t key = entry->key;
            if (key != 0 && keyed_find(keys, &key, sizeof key) != KEYED_ABSENT) {
                entry->key = 0;
            }
        }
        struct ledger_leaf *leaves =
            listed->kind == EXTENT_LEAVES ? (void *)ledger_extent(ledger, extent) : NULL;
        for (size_t i = 0; leaves && i < listed->size / sizeof *leaves; i++) {
            for (size_t j = 0; j < COUNT_OF(leaves->places); j++) {
                struct ledger_place *place = &leaves[i].places[j];
                uint64_t key = ledger_place_key(leaves[i].start, j, place->block);
                if (place->block != 0 && keyed_find(keys, &key, sizeof key) != KEYED_ABSENT) {
                    place->block = 0;
                }
            }
        }
    }
}

static void correct_ledger(struct samples *samples, struct ledger *ledger,
                           const struct block_map *map) {
    struct keyed freed = {0};
    FOR_EACH (sample, samples->blocks) {
        uint64_t key = sample->entry.key;
        if (sample->address == 0 &&
            (ranges_find(&map->segments, key) || !still_region_at(map->still, key))) {
            sample->fate = SAMPLE_FREED;
            keyed_add(&freed, &key, sizeof key);
            /* The reader has checked this reference. */
            struct ledger_site *site = ledger_record(ledger, sample->entry.site);
            site->freed_late.objects += sample->entry.objects;
            site->freed_late.bytes += sample->entry.bytes;
        }
    }
    if (freed.count > 0) {
        remove_entries(ledger, &freed);
        ledger_count_loss(ledger, LEDGER_LOST_FREES, freed.count);
    }
    keyed_free(&freed);
}

void samples_match(struct samples *samples, struct ledger_copy *ledger, struct block_map *map) {
    samples_read(samples, &ledger->ledger);
    while ((size_t)1 << samples->slot_bits <= 2 * samples->blocks.count) {
        samples->slot_bits++;
    }
    samples->slots = NEW(uint32_t, (size_t)1 << samples->slot_bits);
    /* If most samples start no block, a wrapper beneath us puts a header before each. */
    if (2 * match(samples, map, false) < samples->blocks.count) {
        match(samples, map, true);
    }
    correct_ledger(samples, &ledger->ledger, map);
}

void samples_free(struct samples *samples) {
    free(samples->blocks.items);
    free(samples->ranges.items);
    free(samples->arenas.items);
    free(samples->objects.items);
    free(samples->slots);
}

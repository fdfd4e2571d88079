/* Random operations on a ledger and on plain arrays must give the same values. */
#include "base/hash.h"
#include "base/system.h"
#include "sample_ledger.h"
#include "unit.h"

#include <string.h>

enum { KEYS = 6000, STACKS = 300, OPERATIONS = 40000 };

static struct model {
    struct ledger_block blocks[KEYS]; /* a key of 0 means absent */
    uint32_t stacks[KEYS];
    struct site_values sites[STACKS];
    uint64_t live, peak, lost_frees, now;
} model;

static void model_free(size_t index, bool soon) {
    const struct ledger_block *block = &model.blocks[index];
    struct site_values *site = &model.sites[model.stacks[index]];
    site->live_objects -= block->objects;
    site->live_bytes -= block->bytes;
    site->short_lived_objects += soon ? block->objects : 0;
    site->short_lived_bytes += soon ? block->bytes : 0;
    model.live -= block->bytes;
    model.blocks[index].key = 0;
}

static void model_add(size_t index, uint32_t stack, const struct ledger_block *block) {
    struct site_values *site = &model.sites[stack];
    site->allocated_objects += block->objects;
    site->allocated_bytes += block->bytes;
    site->live_objects += block->objects;
    site->live_bytes += block->bytes;
    model.blocks[index] = *block;
    model.stacks[index] = stack;
    model.live += block->bytes;
    if (model.live > model.peak) {
        model.peak = model.live;
        for (size_t i = 0; i < STACKS; i++) {
            model.sites[i].peak_bytes = model.sites[i].live_bytes;
        }
    }
}

static void add(struct ledger *ledger, size_t index, uint64_t key, uint64_t *random) {
    uint32_t stack = hash_next_random(random) % STACKS;
    /* Most are small enough for a lane to keep as credit. */
    uint64_t largest = hash_next_random(random) % 50 ? 500 : 100000;
    ledger_ref site = site_in_lane(ledger, stack, 4, hash_next_random(random) % LEDGER_LANES);
    struct ledger_block block = {key, hash_next_random(random) % largest, model.now, site,
                                 1 + hash_next_random(random) % 50};
    /* The weight is the real size, or more. */
    block.size = block.bytes - (stack % 2 ? hash_next_random(random) % (block.bytes + 1) : 0);
    bool stale = model.blocks[index].key != 0;
    assert_int_equal(ledger_drop_stale_block(ledger, key, model.now), stale);
    assert_true(ledger_add_block(ledger, &block));
    if (stale) {
        model_free(index, false);
        model.lost_frees++;
    }
    model_add(index, stack, &block);
}

static void take(struct ledger *ledger, size_t index, uint64_t key, bool restore) {
    struct ledger_block block;
    bool present = model.blocks[index].key != 0;
    assert_int_equal(ledger_take_block(ledger, key, &block), present);
    if (!present) {
        return;
    }
    assert_memory_equal(&block, &model.blocks[index], sizeof block);
    if (restore) {
        assert_true(ledger_restore_block(ledger, &block));
    } else {
        ledger_count_free(ledger, &block, model.now);
        model_free(index, model.now - block.born < 1000000);
    }
}

static void copy_site(void *sites, const struct site_reading *site) {
    reader_add_values((struct site_values *)sites + stack_of(site), &site->values);
}

static void add_bytes(void *total, const struct ledger_block *block) {
    *(uint64_t *)total += block->bytes;
}

static void compare(const struct ledger *ledger) {
    struct site_values sites[STACKS] = {0};
    assert_true(reader_visit_sites(ledger, copy_site, sites));
    assert_memory_equal(sites, model.sites, sizeof sites);
    uint64_t live = 0;
    reader_visit_blocks(ledger, add_bytes, &live);
    assert_int_equal(live, model.live);
    struct reader_summary summary;
    reader_summarise(ledger, &summary);
    assert_int_equal(summary.peak_bytes, model.peak);
    assert_int_equal(summary.losses[LEDGER_LOST_FREES], model.lost_frees);
}

TEST(ledger_agrees_with_the_model) {
    static const unsigned alignments[] = {3, 4, 12, 21, 32, 40};
    for (uint64_t seed = 0; seed < COUNT_OF(alignments); seed++) {
        uint64_t random = seed;
        struct ledger *ledger = new_ledger(UINT64_C(1) << 30);
        memset(&model, 0, sizeof model);
        for (int step = 1; step <= OPERATIONS; step++) {
            size_t index = hash_next_random(&random) % KEYS;
            uint64_t key = (index + 1) << alignments[seed];
            uint64_t choice = hash_next_random(&random) % 10;
            model.now += hash_next_random(&random) % 1000;
            /* The heap swells and shrinks, so that there are many peaks. */
            if (choice < (step / 5000 % 2 ? 2U : 6U)) {
                add(ledger, index, key, &random);
            } else {
                take(ledger, index, key, choice == 9);
            }
            if (step % 2500 == 0) {
                compare(ledger);
            }
        }
        ledger_destroy(ledger);
    }
}

TEST(a_full_ledger_keeps_its_cap_and_its_totals) {
    uint64_t before = system_mapped_bytes();
    struct ledger *ledger = new_ledger(LEDGER_SMALLEST_CAP);
    uint64_t followed = 0;
    for (uint32_t i = 1; i <= 20000; i++) {
        struct ledger_block block = {16 * (uint64_t)i, 10, 0, site_of(ledger, i, 4), 1};
        followed += ledger_add_block(ledger, &block);
    }
    assert_in_range(system_mapped_bytes() - before, 1, LEDGER_SMALLEST_CAP);
    struct reader_summary summary;
    reader_summarise(ledger, &summary);
    assert_int_equal(reader_totals(ledger).allocated_bytes, 200000);
    assert_int_equal(reader_totals(ledger).live_objects, followed);
    assert_int_equal(summary.losses[LEDGER_LOST_BLOCKS], 20000 - followed);
    assert_in_range(summary.losses[LEDGER_LOST_STACKS], 10000, 20000);
    ledger_destroy(ledger);
    assert_int_equal(system_mapped_bytes(), before);
}

TEST(turnover_does_not_grow_the_table) {
    struct ledger *ledger = new_ledger(UINT64_C(1) << 30);
    ledger_ref site = site_of(ledger, 1, 4);
    uint64_t before = system_mapped_bytes();
    for (uint64_t i = 1; i < 300000; i++) {
        struct ledger_block block = {hash_word(i), 10, 0, site, 1};
        ledger_add_block(ledger, &block);
        assert_true(i <= 100 || ledger_take_block(ledger, hash_word(i - 100), &block));
    }
    assert_int_equal(system_mapped_bytes(), before);
    ledger_destroy(ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ledger_agrees_with_the_model),
        cmocka_unit_test(a_full_ledger_keeps_its_cap_and_its_totals),
        cmocka_unit_test(turnover_does_not_grow_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

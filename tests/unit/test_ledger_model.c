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
    enum block_home homes[KEYS];
    struct site_values sites[STACKS];
    uint64_t live, peak, lost_frees, now, mapped;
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
    block.objects = stack % 3 ? 1 : block.objects;
    bool stale = model.blocks[index].key != 0;
    assert_int_equal(ledger_drop_stale_block(ledger, key, model.now),
                     stale && model.homes[index] == BLOCK_IN_TABLE);
    assert_true(model.homes[index] = ledger_add_block(ledger, &block));
    model.mapped += model.homes[index] == BLOCK_IN_MAP;
    if (stale) {
        model_free(index, false);
        model.lost_frees++;
    }
    model_add(index, stack, &block);
}

static void take(struct ledger *ledger, size_t index, uint64_t key, bool restore) {
    struct ledger_block block;
    bool present = model.blocks[index].key != 0;
    assert_int_equal(ledger_take_block(ledger, key, &block),
                     present ? model.homes[index] : BLOCK_NOWHERE);
    if (!present) {
        return;
    }
    assert_memory_equal(&block, &model.blocks[index], sizeof block);
    if (restore) {
        assert_true(ledger_restore_block(ledger, &block));
        model.homes[index] = BLOCK_IN_TABLE;
    } else {
        ledger_count_free(ledger, &block, model.now);
        model_free(index, model.now - block.born < 1000000);
    }
}

struct sums {
    const struct ledger *ledger;
    struct site_values sites[STACKS];
};

static void copy_site(void *context, const struct site_reading *site) {
    struct sums *sums = context;
    reader_add_values(&sums->sites[stack_of(sums->ledger, site)], &site->values);
}

static void add_bytes(void *total, const struct ledger_block *block) {
    *(uint64_t *)total += block->bytes;
}

static void compare(const struct ledger *ledger) {
    struct sums sums = {ledger};
    assert_true(reader_visit_sites(ledger, copy_site, &sums));
    assert_memory_equal(sums.sites, model.sites, sizeof sums.sites);
    uint64_t live = 0;
    reader_visit_blocks(ledger, add_bytes, &live);
    assert_int_equal(live, model.live);
    struct reader_summary summary;
    reader_summarise(ledger, &summary);
    assert_int_equal(summary.peak_bytes, model.peak);
    assert_int_equal(summary.losses[LEDGER_LOST_FREES], model.lost_frees);
}

TEST(ledger_agrees_with_the_model) {
    static const unsigned alignments[] = {3, 4, 5, 12, 21, 32, 40};
    for (uint64_t seed = 0; seed < 2 * COUNT_OF(alignments); seed++) {
        uint64_t random = seed;
        struct ledger *ledger = new_ledger(UINT64_C(1) << 30);
        if (seed % 2) {
            ledger_use_map(ledger);
        }
        memset(&model, 0, sizeof model);
        for (int step = 1; step <= OPERATIONS; step++) {
            size_t index = hash_next_random(&random) % KEYS;
            uint64_t key = (index + 1) << alignments[seed / 2];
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
        assert_int_equal(model.mapped > 100, seed % 2);
        ledger_destroy(ledger);
    }
}

TEST(a_full_ledger_keeps_its_cap_and_its_totals) {
    uint64_t before = system_mapped_bytes();
    struct ledger *ledger = new_ledger(LEDGER_SMALLEST_CAP);
    uint64_t followed = 0;
    for (uint32_t i = 1; i <= 20000; i++) {
        struct ledger_block block = {16 * (uint64_t)i, 10, 0, site_of(ledger, i, 4), 1};
        followed += ledger_add_block(ledger, &block) != BLOCK_NOWHERE;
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

TEST(the_map_leaves_most_of_the_cap_to_others) {
    enum { CAP = 64 << 20, COUNT = 20000 };
    uint64_t before = system_mapped_bytes();
    struct ledger *ledger = new_ledger(CAP);
    ledger_use_map(ledger);
    ledger_ref site = site_of(ledger, 1, 4);
    uint64_t counts[BLOCK_IN_TABLE + 1] = {0};
    for (uint64_t i = 1; i <= COUNT; i++) {
        counts[ledger_add_block(ledger, &(struct ledger_block){i << 13, 10, 0, site, 1, 10})]++;
    }
    assert_int_equal(counts[BLOCK_NOWHERE], 0);
    assert_in_range(counts[BLOCK_IN_MAP], 3000, CAP / 4 / sizeof(struct ledger_leaf));
    uint64_t live = 0;
    reader_visit_blocks(ledger, add_bytes, &live);
    assert_int_equal(live, 10 * COUNT);
    ledger_destroy(ledger);
    assert_int_equal(system_mapped_bytes(), before);
}

/* Each stack adds one frame or many to an earlier one, up to the greatest depth. */
TEST(stacks_are_read_back_whole_in_any_order) {
    enum { COUNT = 400 };
    static struct reader_stack read;
    static struct {
        ledger_ref ref;
        uint32_t depth;
        uint64_t frames[READER_MOST_FRAMES]; /* outermost first */
    } made[COUNT];
    struct ledger *ledger = new_ledger(UINT64_C(1) << 30);
    uint64_t random = 1;
    for (size_t i = 1; i < COUNT; i++) {
        do {
            made[i] = made[hash_next_random(&random) % i];
        } while (made[i].depth == READER_MOST_FRAMES);
        uint32_t room = READER_MOST_FRAMES - made[i].depth;
        uint32_t count = i % 7 == 0 ? room : i % 3 ? 1 : 1 + hash_next_random(&random) % room;
        uint64_t frames[READER_MOST_FRAMES];
        for (uint32_t j = count; j-- > 0;) {
            frames[j] = made[i].frames[made[i].depth++] = 1 + hash_next_random(&random) % 3;
        }
        ledger_ref parent = made[i].ref;
        made[i].ref = sites_intern_stack(ledger, parent, frames, count, describe_module);
        assert_int_equal(sites_intern_stack(ledger, parent, frames, count, NULL), made[i].ref);
    }
    for (size_t turn = 0, previous = 0, i; turn < 5000; turn++, previous = i) {
        i = 1 + hash_next_random(&random) % (COUNT - 1);
        assert_true(reader_load_stack(ledger, made[i].ref, &read));
        assert_int_equal(read.depth, made[i].depth);
        assert_memory_equal(read.frames, made[i].frames, read.depth * sizeof(uint64_t));
        assert_true(read.kept <= made[previous].depth &&
                    (i != previous || read.kept == read.depth));
        assert_memory_equal(read.frames, made[previous].frames, read.kept * sizeof(uint64_t));
    }
    ((struct ledger_stack *)ledger_record(ledger, made[1].ref))->parent = made[1].ref;
    assert_false(reader_load_stack(ledger, made[1].ref, memset(&read, 0, sizeof read)));
    ledger_destroy(ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ledger_agrees_with_the_model),
        cmocka_unit_test(a_full_ledger_keeps_its_cap_and_its_totals),
        cmocka_unit_test(turnover_does_not_grow_the_table),
        cmocka_unit_test(the_map_leaves_most_of_the_cap_to_others),
        cmocka_unit_test(stacks_are_read_back_whole_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

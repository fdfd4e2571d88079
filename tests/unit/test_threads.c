/* The lock-free tables under many threads at once. */
#include "base/system.h"
#include "profile/snapshot.h"
#include "sample_ledger.h"
#include "unit.h"
#include "unwind/rule_cache.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

enum { WRITERS = 6, OPERATIONS = 40000, SLOTS = 20000, STACKS = 3000 };

static struct ledger *ledger;
static _Atomic uint64_t slots[SLOTS];
static _Atomic int writing;
/* cmocka's assertions work on the main thread only. */
static _Atomic int faults;

static uint64_t size_of(uint64_t key) {
    return 1 + key / 16 % 999;
}

/* Each key that it takes from a slot is one that another thread may have added. As an allocator
 * would, it uses a freed key again at once. */
static void *write_blocks(void *index) {
    uint64_t random = (uintptr_t)index;
    uint64_t key = 0;
    for (uint64_t i = 1; i <= OPERATIONS; i++) {
        key = key ? key : 16 * (i * WRITERS + (uintptr_t)index);
        uint32_t stack = hash_next_random(&random) % STACKS;
        struct ledger_block block = {key, size_of(key),
                                     i,   site_in_lane(ledger, stack, i % 3, (uintptr_t)index % 4),
                                     1,   size_of(key)};
        faults += !ledger_add_block(ledger, &block);
        if ((key = atomic_exchange(&slots[hash_next_random(&random) % SLOTS], key))) {
            faults += !ledger_take_block(ledger, key, &block) || block.bytes != size_of(key);
            ledger_count_free(ledger, &block, i);
        }
    }
    writing--;
    return NULL;
}

static void check_block(void *unused, const struct ledger_block *block) {
    (void)unused;
    assert_int_equal(block->bytes, size_of(block->key));
}

/* Every block here is short-lived, so the short-lived figures are all that was freed. The reader
 * clamps the live figures at zero, and this sum shows when it has had to. */
static void check_balance(const struct site_values *values) {
    assert_int_equal(values->live_bytes + values->short_lived_bytes, values->allocated_bytes);
    assert_int_equal(values->live_objects + values->short_lived_objects, values->allocated_objects);
}

static struct site_values read_snapshot(size_t *site_count) {
    struct arena arena = {0};
    struct snapshot snapshot;
    assert_int_equal(snapshot_take(&snapshot, ledger, 0, &arena), 0);
    *site_count = 0;
    for (const struct listed_site *site; (site = site_list_take(snapshot.sites)); ++*site_count) {
        check_balance(&site->reading.values);
    }

    arena_release(&arena);
    return snapshot.totals;
}

static void start(pthread_t *threads, void *(*body)(void *)) {
    for (uintptr_t i = 0; i < WRITERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)i), 0);
    }
}

static void finish(const pthread_t *threads) {
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(faults, 0);
}

/* Two keys share each place of the map, and half the blocks are too large for it. */
TEST(writers_and_a_reader_lose_nothing) {
    ledger = new_ledger(UINT64_C(1) << 30);
    ledger_use_map(ledger);
    writing = WRITERS;
    pthread_t threads[WRITERS];
    start(threads, write_blocks);
    size_t site_count;
    for (uint64_t earlier = 0; writing > 0;) {
        uint64_t allocated = read_snapshot(&site_count).allocated_bytes;
        assert_true(allocated >= earlier);
        earlier = allocated;
        reader_visit_blocks(ledger, check_block, NULL);
    }
    finish(threads);

    struct site_values expected = {0};
    for (size_t i = 0; i < SLOTS; i++) {
        expected.live_objects += slots[i] != 0;
        expected.live_bytes += slots[i] ? size_of(slots[i]) : 0;
    }
    struct site_values totals = read_snapshot(&site_count);
    assert_int_equal(totals.allocated_objects, WRITERS * OPERATIONS);
    assert_int_equal(totals.live_objects, expected.live_objects);
    assert_int_equal(totals.live_bytes, expected.live_bytes);
    assert_int_equal(site_count, 3 * STACKS);
    uint64_t live = ledger_header(ledger)->charged_bytes;
    for (size_t i = 0; i < LEDGER_LANES; i++) {
        live -= ledger->lanes[i].credit;
    }
    assert_int_equal(live, expected.live_bytes);
    ledger_destroy(ledger);
}

/* With next to nothing live, one free that is read too early is enough to upset the balance. */
static void *free_at_once(void *index) {
    uint64_t key = 16 * (1 + (uintptr_t)index);
    ledger_ref site = site_in_lane(ledger, 1, 4, (uintptr_t)index % LEDGER_LANES);
    for (int i = 0; i < OPERATIONS; i++) {
        struct ledger_block block = {key, size_of(key), 0, site, 1};
        faults += !ledger_add_block(ledger, &block) || !ledger_take_block(ledger, key, &block);
        ledger_count_free(ledger, &block, 0);
    }
    writing--;
    return NULL;
}

TEST(a_reader_never_sees_a_free_before_its_allocation) {
    ledger = new_ledger(UINT64_C(1) << 30);
    writing = WRITERS;
    pthread_t threads[WRITERS];
    start(threads, free_at_once);
    do {
        struct site_values totals = reader_totals(ledger);
        check_balance(&totals);
    } while (writing > 0);
    finish(threads);
    assert_int_equal(reader_totals(ledger).short_lived_objects, WRITERS * OPERATIONS);
    ledger_destroy(ledger);
}

static void *learn_rules(void *unused) {
    for (int32_t frame = 1; frame <= 20000; frame++) {
        struct rule rule;
        rule_cache_find(rule_cache_table(), (uint64_t)frame, &rule);
        if (rule.kind == RULE_NONE) {
            rule_cache_add((uint64_t)frame, (struct rule){.cfa_offset = frame, .kind = RULE_PLAIN});
        } else {
            faults += rule.cfa_offset != frame;
        }
    }
    return unused;
}

TEST(the_rule_cache_grows_and_never_gives_a_wrong_rule) {
    pthread_t threads[WRITERS];
    start(threads, learn_rules);
    finish(threads);
    /* A race may have lost a few. */
    learn_rules(NULL);
    for (int32_t frame = 1; frame <= 20000; frame++) {
        struct rule rule;
        rule_cache_find(rule_cache_table(), (uint64_t)frame, &rule);
        assert_int_equal(rule.cfa_offset, frame);
    }
}

/* Relaxed, so that only the kernel orders one thread's use of an address and the next one's. */
static _Atomic int turn;

static void await_turn(int wanted) {
    while (atomic_load_explicit(&turn, memory_order_relaxed) != wanted) {
        sched_yield();
    }
}

static void *use_a_mapping(void *size) {
    char *memory = system_map((size_t)size);
    atomic_store_explicit(&turn, 1, memory_order_relaxed);
    await_turn(2);
    memset(memory, 1, (size_t)size);
    system_unmap(memory, (size_t)size);
    atomic_store_explicit(&turn, 3, memory_order_relaxed);
    return NULL;
}

/* This happens when two threads grow a table at once. Our second mapping takes the first one's
 * place in the list of own ranges, so we never read what the other thread wrote there. */
TEST(an_address_that_another_thread_has_unmapped_is_new_memory) {
    const size_t size = 1 << 18;
    void *first = system_map(1);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, use_a_mapping, (void *)size), 0);
    await_turn(1);
    system_unmap(first, 1);
    atomic_store_explicit(&turn, 2, memory_order_relaxed);
    await_turn(3);
    char *second = system_map(size);
    assert_int_equal(second[size / 2], 0);
    system_unmap(second, size);
    pthread_join(thread, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_and_a_reader_lose_nothing),
        cmocka_unit_test(a_reader_never_sees_a_free_before_its_allocation),
        cmocka_unit_test(the_rule_cache_grows_and_never_gives_a_wrong_rule),
        cmocka_unit_test(an_address_that_another_thread_has_unmapped_is_new_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

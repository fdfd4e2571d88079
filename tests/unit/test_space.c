/* Changes that reach the ledger in orders which a real program brings about only by chance. */
#include "unit.h"

#include "base/clock.h"
#include "ledger/changes.h"
#include "sample_ledger.h"

#include <pthread.h>

#define PAGE UINT64_C(4096)
#define ADDRESS (UINT64_C(1) << 40)

enum { STACKS = 4, THREADS = 4 };

static struct ledger *ledger;
static ledger_ref stacks[STACKS];

static int set_up(void **state) {
    (void)state;
    ledger = new_ledger(UINT64_C(64) << 20);
    for (uint32_t i = 0; i < STACKS; i++) {
        stacks[i] = sites_intern_stack(ledger, 0, &(uint64_t){FRAME_MAKE(FRAME_MAIN_MODULE, i)}, 1,
                                       describe_module);
    }
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    ledger_destroy(ledger);
    return 0;
}

static void add_site(void *bytes, const struct site_reading *site) {
    ((uint64_t *)bytes)[stack_of(ledger, site)] += site->values.live_bytes;
}

static uint64_t pages_of(uint32_t stack) {
    uint64_t bytes[STACKS] = {0};
    assert_true(reader_visit_sites(ledger, add_site, bytes));
    return bytes[stack] / PAGE;
}

static uint64_t losses(void) {
    return ledger_header(ledger)->losses[LEDGER_LOST_MAPPINGS];
}

static void map(uint32_t stack, uint64_t start, uint64_t pages, uint64_t time) {
    changes_submit(ledger, &(struct space_change){CHANGE_MAP, 0, stacks[stack], start, pages * PAGE,
                                                  .ticket = changes_draw_ticket(), .time = time});
}

static void unmap(uint64_t start, uint64_t pages, uint64_t last_ticket) {
    changes_submit(ledger,
                   &(struct space_change){CHANGE_UNMAP, .old_start = start,
                                          .old_size = pages * PAGE, .last_ticket = last_ticket});
}

static uint64_t create(void) {
    changes_submit(ledger, &(struct space_change){CHANGE_CREATE});
    return changes_draw_ticket();
}

static void begin(uint32_t stack, uint64_t ticket) {
    changes_submit(ledger, &(struct space_change){CHANGE_BEGIN, 0, stacks[stack], ADDRESS, PAGE,
                                                  .ticket = ticket});
}

static void tell(enum change_kind kind, uint64_t last_ticket) {
    changes_submit(ledger,
                   &(struct space_change){kind, .start = ADDRESS, .last_ticket = last_ticket});
}

TEST(a_late_unmapping_spares_what_has_been_mapped_since) {
    map(0, ADDRESS, 10, 0);
    uint64_t before_the_call = changes_last_ticket();
    map(1, ADDRESS + 2 * PAGE, 3, 0);
    unmap(ADDRESS, 9, before_the_call);
    assert_int_equal(pages_of(0), 1);
    assert_int_equal(pages_of(1), 3);
    assert_int_equal(ledger_header(ledger)->mapped_bytes, 4 * PAGE);
}

TEST(a_late_join_spares_the_next_thread_with_that_id) {
    begin(0, create());
    tell(CHANGE_END, 0);
    uint64_t before_the_call = changes_last_ticket();
    begin(1, create());
    tell(CHANGE_END, 0);
    tell(CHANGE_JOIN, before_the_call);
    assert_int_equal(pages_of(0), 0);
    assert_int_equal(pages_of(1), 1);
}

TEST(a_thread_may_be_detached_before_it_begins_and_before_the_last_is_seen_joined) {
    begin(0, create());
    tell(CHANGE_END, 0);
    uint64_t ticket = create();
    tell(CHANGE_DETACH, changes_last_ticket());
    begin(1, ticket);
    assert_int_equal(pages_of(1), 1);
    tell(CHANGE_END, 0);
    assert_int_equal(pages_of(0) + pages_of(1), 0);
}

TEST(the_detachment_of_an_unknown_thread_is_not_taken_for_a_later_one_or_kept) {
    create();
    tell(CHANGE_DETACH, changes_last_ticket());
    begin(0, create());
    tell(CHANGE_END, 0);
    assert_int_equal(pages_of(0), 1);
    tell(CHANGE_DETACH, changes_last_ticket());
    assert_non_null(ledger->space.early_detachments.root);
    tell(CHANGE_FAIL_TO_CREATE, 0);
    assert_null(ledger->space.early_detachments.root);
}

TEST(changes_behind_an_applier_that_never_comes_back_count_as_lost) {
    ledger->space.posted = 1;
    ledger->space.applying_since = CLOCK_SECOND;
    map(0, ADDRESS, 1, 2 * CLOCK_SECOND);
    assert_int_equal(losses(), 0);
    map(0, ADDRESS, 1, 60 * CLOCK_SECOND);
    assert_int_equal(losses(), 1);
    uint64_t room = SLOT_POOL_FIRST_SLOTS * ((UINT64_C(1) << SPACE_POSTINGS.chunks) - 1);
    for (uint64_t posted = 2; posted < room + 5; posted++) {
        unmap(ADDRESS, 1, 0);
    }
    assert_int_equal(losses(), 1 + 5);
}

enum { ROUNDS = 10000 };

static void *map_and_cut(void *number) {
    uint32_t stack = (uint32_t)(uintptr_t)number;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t start = ADDRESS + (round * THREADS + stack) * 4 * PAGE;
        map(stack, start, 4, 0);
        unmap(start + PAGE, 2, changes_last_ticket());
        unmap(start, 1, changes_last_ticket());
    }
    return NULL;
}

TEST(the_changes_of_many_threads_all_take_effect_in_order) {
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, map_and_cut, (void *)i), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        assert_int_equal(pages_of(i), ROUNDS);
    }
    assert_int_equal(losses(), 0);
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_LEDGER(a_late_unmapping_spares_what_has_been_mapped_since),
        WITH_LEDGER(a_late_join_spares_the_next_thread_with_that_id),
        WITH_LEDGER(a_thread_may_be_detached_before_it_begins_and_before_the_last_is_seen_joined),
        WITH_LEDGER(the_detachment_of_an_unknown_thread_is_not_taken_for_a_later_one_or_kept),
        WITH_LEDGER(changes_behind_an_applier_that_never_comes_back_count_as_lost),
        WITH_LEDGER(the_changes_of_many_threads_all_take_effect_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

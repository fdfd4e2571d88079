/* The history of live bytes is exact or says that it is lost, and its size is bounded. */
#include "base/hash.h"
#include "history_model.h"
#include "ledger/extents.h"
#include "ledger/history.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define MILLISECOND CLOCK_MILLISECOND
#define DAY (86400 * CLOCK_SECOND)
#define ROOMY (UINT64_C(1) << 30)

enum { LIVES = 6000, SLOTS = 256, WRITERS = 4 };

static struct life lives[LIVES];

/* One thread's share of a random run. */
struct run {
    struct ledger *ledger;
    _Atomic uint64_t *clock;
    uint64_t random;
    uint32_t stacks, lane;
    uint64_t pace;    /* a step takes about one part in this many of the uptime */
    size_t next, end; /* in `lives` */
    struct life *slots[SLOTS];
    bool failed;
};

static uint64_t draw(struct run *run, uint64_t limit) {
    return hash_next_random(&run->random) % limit;
}

static uint64_t key_of(const struct life *life) {
    return 64 * (uint64_t)(life - lives + 1);
}

/* Low slots and stacks are picked far more often, so there are lives of every length, and both busy
 * and quiet sites. Steps of every size fill the bins of all three scales. */
static void step(struct run *run) {
    uint64_t longest = (*run->clock + 10 * MILLISECOND) / run->pace;
    uint64_t pause =
        draw(run, 16) == 0 ? draw(run, 32 * longest) : draw(run, 1 + (longest >> draw(run, 8)));
    uint64_t now = atomic_fetch_add(run->clock, pause) + pause;
    struct life **slot = &run->slots[draw(run, SLOTS >> draw(run, 9))];
    run->failed |= *slot && !end_life(run->ledger, key_of(*slot), *slot, now);
    *slot = &lives[run->next++];
    **slot = (struct life){now, NEVER, 1 + draw(run, UINT64_C(1) << draw(run, 36)),
                           1 + (uint32_t)draw(run, 1 + draw(run, run->stacks))};
    run->failed |= !begin_life(run->ledger, key_of(*slot), *slot, run->lane);
}

static uint64_t lost_histories(const struct ledger *ledger) {
    return ledger_header(ledger)->losses[LEDGER_LOST_HISTORIES];
}

TEST(the_history_is_exact_from_the_first_milliseconds_to_years) {
    static const struct {
        uint64_t start, pace, least_end;
    } plans[] = {{0, 290, 365 * DAY},
                 {0, 600, CLOCK_SECOND},
                 {CLOCK_SECOND * 9 / 10, 9000, 0},
                 {60 * CLOCK_SECOND, 40000, 66 * CLOCK_SECOND},
                 {3000 * DAY, 100000, 0}};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        _Atomic uint64_t clock = plans[i].start;
        struct run run = {new_ledger(ROOMY), &clock, i, 12, .pace = plans[i].pace};
        while (run.next < LIVES && clock < 30 * 365 * DAY) {
            step(&run);
            if (run.next % 600 == 0) {
                struct histories found = check_histories(run.ledger, clock, lives, run.next);
                assert_true(found.exact >= 10 && found.lost == 0 && found.moments >= 10);
            }
        }
        assert_false(run.failed);
        assert_true(clock >= plans[i].least_end);
        ledger_destroy(run.ledger);
    }
}

static _Atomic int writing;

static void *write_lives(void *context) {
    for (struct run *run = context; run->next < run->end;) {
        step(run);
    }
    writing--;
    return NULL;
}

TEST(threads_that_share_sites_leave_an_exact_history) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct ledger *ledger = new_ledger(ROOMY);
        _Atomic uint64_t clock = DAY;
        struct run runs[WRITERS];
        pthread_t threads[WRITERS];
        writing = WRITERS;
        for (uint32_t i = 0; i < WRITERS; i++) {
            size_t share = LIVES / WRITERS;
            runs[i] = (struct run){ledger,    &clock,         seed * WRITERS + i,
                                   2,         i / 3,          UINT64_C(1000) << 2 * seed,
                                   i * share, (i + 1) * share};
            assert_int_equal(pthread_create(&threads[i], NULL, write_lives, &runs[i]), 0);
        }
        while (writing > 0) {
            struct arena arena = {0};
            assert_int_equal(snapshot_take(&(struct snapshot){0}, ledger, clock, &arena), 0);
            arena_release(&arena);
        }
        for (size_t i = 0; i < WRITERS; i++) {
            pthread_join(threads[i], NULL);
            assert_false(runs[i].failed);
        }
        assert_int_equal(check_histories(ledger, clock, lives, LIVES).exact, 2);
        ledger_destroy(ledger);
    }
}

TEST(moments_cover_the_run_and_are_closest_at_its_end) {
    for (uint64_t now = 0; now <= BIN_LAST_TIME; now += 1 + now / 37) {
        struct moments moments;
        moments_choose(&moments, now);
        assert_in_range(moments.count, 1, 160);
        assert_in_range(moments.times[0], 0, now / 50);
        for (uint32_t i = 1; i < moments.count; i++) {
            assert_in_range(moments.times[i] - moments.times[i - 1], 1, 1 + moments.times[i] / 16);
        }
        uint64_t finest = now < 1024 ? 16 : now < 65536 ? 256 : 4096;
        assert_in_range(now - (uint64_t)moments.times[moments.count - 1], 0, now / finest);
    }
}

/* The reader begins in the last nanosecond of a bin. One nanosecond later, a free takes the cell of
 * the oldest bin. */
TEST(a_reader_leaves_out_the_moments_whose_cells_were_reused_meanwhile) {
    struct ledger *ledger = new_ledger(ROOMY);
    const uint64_t edge = 992;
    for (uint64_t i = 0; i < edge; i++) {
        lives[i] = (struct life){(i + 1) * MILLISECOND - 1, NEVER, 1 + i * i, 1};
        assert_true(begin_life(ledger, i + 1, &lives[i], 0));
        assert_true(i == 0 || end_life(ledger, i, &lives[i - 1], lives[i].born));
    }
    uint64_t before = lives[edge - 1].born;
    assert_int_equal(check_histories(ledger, before, lives, edge).moments, 96);
    assert_true(end_life(ledger, edge, &lives[edge - 1], before + 1));
    assert_int_equal(check_histories(ledger, before, lives, edge).moments, 95);
    ledger_destroy(ledger);
}

static uint64_t record_bytes(const struct ledger *ledger) {
    ledger_ref end = ledger_header(ledger)->next_record;
    assert_int_equal(end >> LEDGER_REF_EXTENT_SHIFT, 0);
    return ledger_ref_offset(end);
}

TEST(a_site_takes_1968_bytes_at_most) {
    _Atomic uint64_t clock = 0;
    struct run run = {new_ledger(ROOMY), &clock, 1, 1, .pace = 300};
    site_of(run.ledger, 1, 4);
    uint64_t before = record_bytes(run.ledger);
    while (run.next < LIVES && clock < 30 * 365 * DAY) {
        step(&run);
    }
    assert_int_equal(record_bytes(run.ledger) - before, 1968);
    ledger_destroy(run.ledger);
}

TEST(blocks_that_live_within_one_bin_or_for_ever_take_nothing) {
    struct ledger *ledger = new_ledger(ROOMY);
    site_of(ledger, 1, 4);
    uint64_t before = record_bytes(ledger);
    for (uint64_t start = MILLISECOND; start < 1000 * DAY; start *= 2) {
        struct life life = {start, NEVER, 100, 1};
        assert_true(begin_life(ledger, start, &life, 0) && begin_life(ledger, 1, &life, 0));
        uint64_t length = start / 4096 > MILLISECOND ? start / 4096 : MILLISECOND;
        assert_true(end_life(ledger, 1, &life, start + length - 1));
    }
    assert_int_equal(record_bytes(ledger), before);
    ledger_destroy(ledger);
}

TEST(a_full_ledger_counts_each_history_that_it_loses) {
    _Atomic uint64_t clock = 0;
    struct run run = {new_ledger(LEDGER_SMALLEST_CAP), &clock, 1, 150, .pace = 1000};
    for (uint32_t stack = 1; stack <= run.stacks; stack++) {
        site_of(run.ledger, stack, 4);
    }
    while (run.next < LIVES) {
        step(&run);
    }
    struct histories found = check_histories(run.ledger, clock, lives, LIVES);
    assert_true(!run.failed && found.exact >= 10 && found.lost >= 10);
    assert_int_equal(lost_histories(run.ledger), found.lost);
    ledger_destroy(run.ledger);
}

TEST(a_site_too_large_for_a_cell_loses_its_history) {
    struct ledger *ledger = new_ledger(ROOMY);
    for (uint32_t i = 0; i < 4; i++) {
        lives[i] = (struct life){DAY, NEVER, (UINT64_C(1) << 45) - (i < 2), 1 + i / 2};
        assert_true(begin_life(ledger, 1 + i, &lives[i], 0));
    }
    for (uint32_t i = 0; i < 4; i++) {
        assert_true(end_life(ledger, 1 + i, &lives[i], 2 * DAY));
    }
    struct histories found = check_histories(ledger, 3 * DAY, lives, 4);
    assert_true(found.exact == 1 && found.lost == 1 && lost_histories(ledger) == 1);
    ledger_destroy(ledger);
}

TEST(a_damaged_chain_of_tables_counts_as_lost) {
    struct ledger *ledger = new_ledger(ROOMY);
    lives[0] = (struct life){DAY, NEVER, 100, 1};
    assert_true(begin_life(ledger, 1, &lives[0], 0));
    struct ledger_site *site = ledger_record(ledger, site_of(ledger, 1, 4));
    for (size_t cells = 100; cells < 103; cells++) {
        assert_int_equal(check_histories(ledger, 2 * DAY, lives, 1).lost, 0);
        ledger_ref ref = extents_allocate(ledger, RECORD_HISTORY, 8 + 8 * cells);
        ((struct ledger_history *)ledger_record(ledger, ref))->older = site->history;
        site->history = ref;
    }
    assert_int_equal(check_histories(ledger, 2 * DAY, lives, 1).lost, 1);
    /* This table lies in the cells of the last one, and leads to itself. */
    struct ledger_history *table = ledger_record(ledger, ++site->history);
    table->older = site->history;
    for (uint32_t units = 0; units < 3; units++) {
        table->tag = RECORD_HISTORY << RECORD_KIND_SHIFT | units;
        assert_int_equal(check_histories(ledger, 2 * DAY, lives, 1).lost, 1);
    }
    ledger_destroy(ledger);
}

/* A signal handler that calls _Fork leaves two processes to finish one change to a state file. */
TEST(a_child_that_extends_the_state_file_does_not_crash_its_parent) {
    for (int frees_first = 0; frees_first < 2; frees_first++) {
        unlink("state");
        struct ledger *ledger =
            ledger_create(&(struct ledger_identity){0}, ROOMY, (struct ledger_home){"state"});
        ledger_name_file(ledger);
        lives[0] = (struct life){DAY, NEVER, 100, 1};
        assert_true(begin_life(ledger, 1, &lives[0], 0) && begin_life(ledger, 2, &lives[0], 0));
        pid_t child = fork();
        if (child == 0) {
            extents_allocate(ledger, RECORD_STRING, ledger_extent_size(0));
            _exit(!end_life(ledger, 1, &lives[0], 2 * DAY));
        }
        int status;
        assert_true(waitpid(child, &status, 0) == child && status == 0);
        assert_true(!frees_first || end_life(ledger, 2, &lives[0], 2 * DAY));
        assert_int_equal(site_of(ledger, 2, 4) >> LEDGER_REF_EXTENT_SHIFT, 1);
        ledger_destroy(ledger);
    }
}

TEST(a_block_that_grows_past_4_gib_does_not_seem_to_shrink) {
    struct ledger *ledger = new_ledger(ROOMY);
    for (uint64_t bits = 20; bits < 36; bits++) {
        assert_true(begin_life(ledger, bits, &(struct life){0, NEVER, UINT64_C(1) << bits, 1}, 0));
    }
    const struct ledger_site *site = ledger_record(ledger, site_of(ledger, 1, 4));
    assert_true(site->size_rises >= 12 && site->size_falls == 0);
    ledger_destroy(ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_history_is_exact_from_the_first_milliseconds_to_years),
        cmocka_unit_test(threads_that_share_sites_leave_an_exact_history),
        cmocka_unit_test(moments_cover_the_run_and_are_closest_at_its_end),
        cmocka_unit_test(a_reader_leaves_out_the_moments_whose_cells_were_reused_meanwhile),
        cmocka_unit_test(a_site_takes_1968_bytes_at_most),
        cmocka_unit_test(blocks_that_live_within_one_bin_or_for_ever_take_nothing),
        cmocka_unit_test(a_full_ledger_counts_each_history_that_it_loses),
        cmocka_unit_test(a_site_too_large_for_a_cell_loses_its_history),
        cmocka_unit_test(a_damaged_chain_of_tables_counts_as_lost),
        cmocka_unit_test(a_child_that_extends_the_state_file_does_not_crash_its_parent),
        cmocka_unit_test(a_block_that_grows_past_4_gib_does_not_seem_to_shrink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

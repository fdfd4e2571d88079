/* Heaps whose past the tests know. Link with -rdynamic. */

/* The command dates a live process by the later of its own clock and the process's last event. */
#define FAKE_CLOCK_START (1000000000 * SECOND)
#define QUICK_TO_LEARN

#include "fake_clock.h"
#include "many_sites.h"
#include "scenario.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

MALLOC_SITE(busy)
MALLOC_SITE(quiet)

SITE void *resized(void *block, size_t size) {
    return realloc(block, size);
}

enum { BUSY, QUIET, RESIZED };
enum { SLOTS = 256, NUMBERED_SITES = 120 };

static struct slot {
    void *block;
    long site, size;
} slots[SLOTS];
static unsigned long seed = 1;

static long draw(long limit) {
    return (long)((unsigned long)next_random(&seed) << 31 | next_random(&seed)) % limit;
}

/* Adds three numbers to the file `changes`: the site, the time, and the bytes that it gained. */
static void log_change(long site, long bytes) {
    static int file;
    file = file ? file : open("changes", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    long change[] = {site, elapsed, bytes};
    CHECK(write(file, change, sizeof change) == sizeof change);
}

static void replace(struct slot *slot, void *block, long site, long size) {
    log_change(slot->site, -slot->size);
    *slot = (struct slot){block, site, size};
    log_change(site, size);
}

/* Each step takes a small share of the uptime, and low slots turn over fastest. */
static struct slot *next_slot(void) {
    elapsed += draw(1 + ((elapsed + 10 * MILLISECOND) >> (4 + draw(12))));
    return &slots[draw(SLOTS >> draw(9))];
}

SITE void change_at_random(void) {
    struct slot *slot = next_slot();
    long size = 1 + draw(1L << draw(19));
    long choice = draw(10);
    if (choice == 0) {
        CHECK(!resized(slot->block, SIZE_MAX / 2));
    } else if (choice < 4) {
        replace(slot, resized(slot->block, (size_t)size), RESIZED, size);
    } else {
        free(slot->block);
        replace(slot, (choice == 4 ? quiet : busy)((size_t)size), choice == 4 ? QUIET : BUSY, size);
    }
}

/* Takes the seconds to run for. Waits for the test at the end. */
SCENARIO(random_lives) {
    while (elapsed < number_argument(0) * SECOND) {
        change_at_random();
    }
    free(slots[0].block);
    replace(&slots[0], busy(1), BUSY, 1);
    pause_for_test();
}

/* The sites fit into a ledger's first extent. After a pause, their histories outgrow it. */
SCENARIO(many_histories) {
    for (long i = 0; i < 2500; i++) {
        struct slot *slot = i < NUMBERED_SITES ? &slots[i] : next_slot();
        long site = i < NUMBERED_SITES ? i : draw(1 + draw(NUMBERED_SITES));
        free(slot->block);
        replace(slot, allocate_at((unsigned)site, 100), site, 100);
        if (i + 1 == NUMBERED_SITES) {
            pause_for_test();
        }
    }
    pause_for_test();
}

/* The block has to move, and copying it faults. */
SCENARIO(die_in_realloc) {
    char *block = quiet(100000);
    busy(100000);
    elapsed = 10 * SECOND;
    busy(1);
    CHECK(mprotect((void *)((uintptr_t)(block + 16 * KIB) & -4096UL), 4096, PROT_NONE) == 0);
    resized(block, 110000);
}

/* Nearly all the time passes inside the profiler's realloc. */
SCENARIO(resize_all_the_time) {
    void *block = NULL;
    for (size_t size = 100000; size < 101000; size++) {
        block = resized(block, size);
        elapsed_each_reading = MILLISECOND;
    }
}

/* This made the files of version 2 in tests/data. */
SCENARIO(ten_minutes) {
    void *queue[10] = {0};
    for (long second = 0; second < 600; second++) {
        elapsed = second * SECOND;
        free(queue[second % 10]);
        queue[second % 10] = busy(5000);
        quiet(100);
    }
    dump_to("ten_minutes.pb.gz");
    raise(SIGKILL);
}

/* Allocations at times that the tests know. Link with -rdynamic. */
#include "fake_clock.h"
#include "scenario.h"

MALLOC_SITE(instant)
MALLOC_SITE(just_short)
MALLOC_SITE(just_long)
MALLOC_SITE(never_freed)

static void live_for(void *block, long time) {
    elapsed += time;
    free(block);
}

SCENARIO(lifetimes) {
    for (int i = 0; i < 10; i++) {
        live_for(instant(100), 0);
        live_for(just_short(200), MILLISECOND - 1);
        live_for(just_long(300), MILLISECOND);
        never_freed(400);
    }
}

MALLOC_SITE(dated)

/* Allocates 1000 bytes at each of the given milliseconds. */
SCENARIO(births) {
    for (int i = 0; arguments[i]; i++) {
        elapsed = number_argument(i) * MILLISECOND;
        dated(1000);
        free(dated(1000));
    }
}

MALLOC_SITE(table)
MALLOC_SITE(queue)
MALLOC_SITE(leak)

/* Runs for ten minutes, with a table from start-up, a queue that turns over and a small leak. */
SCENARIO(service) {
    enum { QUEUE_LENGTH = 2000 };
    static void *waiting[QUEUE_LENGTH];
    table(64 * MIB);
    for (int tick = 0; tick < 60000; tick++) {
        elapsed = (long)tick * 10 * MILLISECOND;
        free(waiting[tick % QUEUE_LENGTH]);
        waiting[tick % QUEUE_LENGTH] = queue(50000);
        leak(100);
        if (tick == 29999) {
            dump_to("early.pb.gz");
        }
    }
    dump_to("late.pb.gz");
}

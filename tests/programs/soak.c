/* Everything at once, for a given number of seconds. Takes that and two plugins. Prints how many
 * blocks were made and how many are left, the bytes left mapped, and the profiler's memory halfway
 * and at the end. */
#include "many_sites.h"
#include "mapping_site.h"
#include "scenario.h"

#include "plugins.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* With many more mappings, the table of blocks would gain a level at some random moment. */
enum { SLOTS = 4096, BLOCK_SIZE = 3000, MAPPINGS = 8, MAPPING_PART = 64 << 10 };

static void *_Atomic slots[SLOTS];
static char *_Atomic mappings[MAPPINGS];
static atomic_bool stopping;
static atomic_long made, threads, forks, loads, signals;

MAPPING_SITE(mapped_and_passed)
MALLOC_SITE(passed)
MALLOC_SITE(in_child)

static void pass_on(void *block, unsigned long *random) {
    CHECK(block);
    made++;
    free(atomic_exchange(&slots[next_random(random) % SLOTS], block));
}

/* Only the two outer parts of each mapping stay usable. */
static void pass_on_mapping(unsigned long *random) {
    char *memory = mapped_and_passed(NULL, 3 * MAPPING_PART, PROT_NONE, 0);
    CHECK(mprotect(memory, 3 * MAPPING_PART, PROT_READ) == 0);
    CHECK(mprotect(memory + MAPPING_PART, MAPPING_PART, PROT_NONE) == 0);
    char *old = atomic_exchange(&mappings[next_random(random) % MAPPINGS], memory);
    CHECK(!old || munmap(old, 3 * MAPPING_PART) == 0);
}

static void *pass_blocks(void *unused) {
    unsigned long random = (unsigned long)threads++;
    for (unsigned count = next_random(&random) % 2000; count > 0; count--) {
        pass_on(passed(BLOCK_SIZE), &random);
        free(realloc(allocate_at(next_random(&random) % 256, 100), 200));
        if (count % 64 == 0) {
            pass_on_mapping(&random);
        }
    }
    return unused;
}

static void *start_threads(void *unused) {
    while (!stopping) {
        run_threads(3, pass_blocks);
    }
    return unused;
}

static void *fork_children(void *unused) {
    for (; !stopping; forks++) {
        pid_t child = fork();
        if (child == 0) {
            free(slots[0]);
            in_child(CERTAIN);
            heapprof_stats_t stats = current_stats();
            CHECK(stats.inuse_space == CERTAIN);
            dump_to("child.pb.gz");
            _exit(0);
        }
        expect_success(child);
    }
    return unused;
}

static void *load_and_unload(void *unused) {
    for (unsigned long random = 1; !stopping; loads++) {
        struct plugin plugin = load_plugin(arguments[1 + loads % 2], 0);
        pass_on(plugin.allocate(BLOCK_SIZE), &random);
        dlclose(plugin.handle);
        usleep(200);
    }
    return unused;
}

static void *send_signals(void *unused) {
    for (; !stopping; signals++) {
        kill(getpid(), SIGUSR2);
        usleep(signals % 20 * 3000);
    }
    return unused;
}

static void wait_for(long milliseconds) {
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&time, &time) != 0) {
    }
}

static void dump_alone(const char *path) {
    /* A dump in progress has an arena, which would count as the profiler's memory. */
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 200; i++, wait_for(2)) {
        uint64_t bytes = current_stats().profiler_bytes;
        least = bytes < least ? bytes : least;
    }
    dump_to(path);
    printf("%lu ", least);
}

/* The map of small blocks doubles as they spread over the heap, which they do for some seconds. So
 * that no doubling comes after halfway, this takes the map to the most that the test's cap allows.
 */
static void widen_the_map(void) {
    static void *blocks[40000];
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        blocks[i] = malloc(500);
    }
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        free(blocks[i]);
    }
}

SCENARIO(soak) {
    widen_the_map();
    void *(*const bodies[])(void *) = {start_threads, start_threads, fork_children, load_and_unload,
                                       send_signals};
    pthread_t running[5];
    for (int i = 0; i < 5; i++) {
        running[i] = start_thread(bodies[i], NULL);
    }
    /* This thread blocks the signals, so that they land in the busy threads. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    wait_for(number_argument(0) * 500);
    dump_alone("halfway.pb.gz");
    wait_for(number_argument(0) * 500);
    stopping = 1;
    for (int i = 0; i < 5; i++) {
        join_thread(running[i]);
    }
    dump_alone("end.pb.gz");
    long left = 0;
    for (int i = 0; i < SLOTS; i++) {
        left += slots[i] != NULL;
    }
    long mapped = 0;
    for (int i = 0; i < MAPPINGS; i++) {
        mapped += mappings[i] ? 2 * MAPPING_PART : 0;
    }
    printf("%ld %ld %ld %ld %ld %ld %ld\n", made, left, mapped, threads, forks, loads, signals);
}

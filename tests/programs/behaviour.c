/* Programs that would notice a profiler that changed anything. */
#define QUICK_TO_LEARN
#include "many_sites.h"
#include "scenario.h"

#include <dirent.h>
#include <fcntl.h>
#include <fenv.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

MALLOC_SITE(held)

static void print_descriptors(void) {
    for (int descriptor = 0; descriptor < 200; descriptor++) {
        if (fcntl(descriptor, F_GETFD) >= 0) {
            printf("%d ", descriptor);
        }
    }
    puts("");
}

SCENARIO(list_descriptors) {
    print_descriptors();
    held(CERTAIN);
    dump_to(NULL);
    print_descriptors();
}

/* Takes whether to close all descriptors first. Its own files get the lowest numbers. */
SCENARIO(reuse_descriptors) {
    if (number_argument(0)) {
#if __GLIBC_PREREQ(2, 34)
        closefrom(0);
#else
        for (int descriptor = 0; descriptor < 1024; descriptor++) {
            close(descriptor);
        }
#endif
    }
    for (int i = 0; i < 5; i++) {
        int descriptor = open("own", O_WRONLY | O_CREAT | O_APPEND, 0600);
        held(CERTAIN);
        heapprof_dump("/proc/unwritable");
        dump_to(NULL);
        dprintf(descriptor, "%d\n", descriptor);
    }
}

#define KEEPS_ERRNO(action) (errno = EDOM, (action), CHECK(errno == EDOM))
#define SETS_ENOMEM(action) (errno = EDOM, CHECK(!(action) && errno == ENOMEM))

SCENARIO(watch_errno) {
    void *block;
    KEEPS_ERRNO(block = held(CERTAIN));
    KEEPS_ERRNO(block = realloc(block, 2 * CERTAIN));
    volatile size_t most = SIZE_MAX;
    SETS_ENOMEM(malloc(most));
    SETS_ENOMEM(calloc(most, 2));
    SETS_ENOMEM(realloc(block, most));
    SETS_ENOMEM(reallocarray(block, most, most));
    SETS_ENOMEM(memalign(64, most));
    KEEPS_ERRNO(free(block));
    KEEPS_ERRNO(heapprof_dump("/proc/unwritable"));
    KEEPS_ERRNO(heapprof_active() && raise(SIGUSR2));
    held(CERTAIN);
}

SCENARIO(watch_floating_point) {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 10000; i++) {
        free(held(1000));
    }
    dump_to(NULL);
    CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
}

SCENARIO(print_environment) {
    held(CERTAIN);
    for (char **entry = environ; *entry; entry++) {
        puts(*entry);
    }
}

/* Unlike sigaction, this shows the library's handler. */
int real_sigaction(int signal, const struct sigaction *action,
                   struct sigaction *old) __asm__("__sigaction");

SCENARIO(print_caught_signals) {
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        if (real_sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN) {
            printf("%d\n", signal);
        }
    }
}

static long pages_in_use(int field) {
    long pages[2];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%ld %ld", &pages[0], &pages[1]) == 2);
    fclose(file);
    return pages[field];
}

/* Allows no more address space for a while, with the heap's room made beforehand. */
SCENARIO(run_out_of_address_space) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    heapprof_stats_t stats = current_stats();
    heapprof_set_rate(0);
    free(malloc(10 * CERTAIN));
    heapprof_set_rate(stats.rate);
    struct rlimit limit = {(rlim_t)pages_in_use(0) * 4096, RLIM_INFINITY};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    for (unsigned i = 0; i < SITE_COUNT; i++) {
        free(allocate_at(i, CERTAIN));
    }
    CHECK(heapprof_dump("starved.pb.gz") == (heapprof_active() ? -ENOMEM : -ENOSYS));
    limit.rlim_cur = RLIM_INFINITY;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    held(CERTAIN);
}

SCENARIO(dump_a_hundred_times) {
    long size = 0;
    long resident = 0;
    for (unsigned i = 0; i < 200; i++) {
        allocate_at(i, CERTAIN);
    }
    for (int i = 0; i < 100; i++) {
        dump_to(NULL);
        if (i == 3) {
            size = pages_in_use(0);
            resident = pages_in_use(1);
        }
    }
    CHECK(pages_in_use(0) <= size + 32 && pages_in_use(1) <= resident + 32);
}

/* Takes the block size. Dumps along the way, and halfway through freeing. */
SCENARIO(outgrow_the_ledger) {
    enum { BLOCKS = 8192 };
    static void *blocks[BLOCKS];
    for (unsigned i = 0; i < BLOCKS; i++) {
        blocks[i] = allocate_at(i, (size_t)number_argument(0));
        if (i % 2048 == 0) {
            dump_to(NULL);
        }
    }
    dump_to(NULL);
    for (unsigned i = 0; i < BLOCKS; i++) {
        free(blocks[i]);
    }
}

SITE void aligned_blocks(uintptr_t alignment) {
    for (uintptr_t i = 1; i <= 20000; i++) {
        heapprof_track((void *)(i * alignment), CERTAIN);
    }
    for (uintptr_t i = 1; i <= 20000; i += 2) {
        heapprof_untrack((void *)(i * alignment));
    }
}

SCENARIO(track_aligned_addresses) {
    aligned_blocks((uintptr_t)number_argument(0));
}

SITE void page_blocks(void) {
    for (int i = 0; i < 20000; i++) {
        void *block = valloc(CERTAIN / 8);
        free(i % 2 ? block : NULL);
    }
}

SCENARIO(allocate_pages) {
    page_blocks();
}

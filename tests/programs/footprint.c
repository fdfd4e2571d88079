/* Each scenario makes the process large in one way, and waits. On a line of input it applies the
 * remedy for that, if the remedy is a call, and waits again. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>
#include <sys/mman.h>

enum { MOST_BLOCKS = 1 << 20 };

static void *blocks[MOST_BLOCKS];
static void *volatile sink;
static char large_table[48 * MIB];

#define FILLING_SITE(name)                                                                         \
    SITE void *name(size_t size) {                                                                 \
        return memset(malloc(size), 1, size);                                                      \
    }

FILLING_SITE(read_request)
FILLING_SITE(keep_summary)
FILLING_SITE(keep_index)
FILLING_SITE(load_cache)

static void wait_then_trim(void) {
    while (pause_for_test()) {
        malloc_trim(0);
    }
}

static void free_blocks(size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(blocks[i]);
    }
}

/* The argument is the number of requests. keep_index's blocks are as large as keep_summary's, and
 * lie together. With "apart" after it, so do keep_summary's. */
SCENARIO(fragments) {
    size_t count = (size_t)number_argument(0);
    for (size_t i = 0; i < count; i++) {
        sink = keep_index(500);
        sink = arguments[1] ? keep_summary(500) : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        blocks[i] = read_request(30000);
        sink = arguments[1] ? NULL : keep_summary(500);
    }
    sink = malloc(2000);
    free_blocks(count);
    wait_then_trim();
}

static void *scatter(void *number) {
    enum { EACH = 30000 };
    unsigned long state = (unsigned long)number + (unsigned long)number_argument(0);
    void **own = blocks + (size_t)number * EACH;
    for (size_t i = 0; i < EACH; i++) {
        own[i] = load_cache(1 + next_random(&state) % (i % 16 == 0 ? 12000 : 120));
    }
    for (size_t i = 0; i < EACH; i++) {
        if (next_random(&state) % 200 != 0) {
            free(own[i]);
        }
    }
    return NULL;
}

/* This leaves chunks in fast bins, caches and the tops of several arenas. The argument is a seed.
 */
SCENARIO(random_holes) {
    run_threads(3, scatter);
    scatter((void *)3);
    wait_then_trim();
}

SCENARIO(live_blocks) {
    for (size_t i = 0; i < 40000; i++) {
        blocks[i] = load_cache(1000);
    }
    sink = read_request(20 * MIB);
    wait_then_trim();
}

SCENARIO(tiny_blocks) {
    for (size_t i = 0; i < MOST_BLOCKS; i++) {
        sink = load_cache(24);
    }
    wait_then_trim();
}

SITE void *reserve_table(void) {
    return memset(calloc(1, 4096 * MIB), 1, MIB);
}

/* A page that was only read is the kernel's page of zeros, and is not resident. */
SCENARIO(untouched) {
    const volatile char *table = reserve_table();
    for (size_t at = MIB; at < 64 * MIB; at += 4 * KIB) {
        (void)table[at];
    }
    wait_then_trim();
}

SITE void *map_segment(size_t size, int protection) {
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

SITE void *reserve_space(void) {
    return mmap(NULL, 65536 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

SCENARIO(mappings) {
    for (int i = 0; i < 60; i++) {
        memset(map_segment(2 * MIB, PROT_READ | PROT_WRITE), 1, MIB);
    }
    char *space = reserve_space();
    CHECK(mprotect(space + 1024 * MIB, 20 * MIB, PROT_READ | PROT_WRITE) == 0);
    memset(space + 1024 * MIB, 1, 20 * MIB);
    wait_then_trim();
}

SCENARIO(globals) {
    sink = memset(large_table, 1, sizeof large_table);
    wait_then_trim();
}

SCENARIO(huge_pages) {
    char *memory = map_segment(42 * MIB, PROT_READ | PROT_WRITE);
    CHECK(madvise(memory, 42 * MIB, MADV_HUGEPAGE) == 0);
    memset(memory, 1, 42 * MIB);
    wait_then_trim();
}

SITE void map_input(const char *path) {
    int descriptor = open(path, O_RDONLY);
    size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    CHECK(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0) != MAP_FAILED);
}

SCENARIO(file) {
    map_input(arguments[0]);
    wait_then_trim();
}

SITE char *share_buffers(void) {
    return memset(mmap(NULL, 40 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                  1, 40 * MIB);
}

SCENARIO(shared) {
    sink = share_buffers();
    wait_then_trim();
}

static sem_t finished;

static void *use_stack(void *waits) {
    char frame[MIB];
    sink = memset(frame, 1, sizeof frame);
    sink = NULL;
    sem_post(&finished);
    while (waits) {
        pause();
    }
    return NULL;
}

SITE pthread_t start_worker(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    CHECK(TEMP_FAILURE_RETRY(sem_wait(&finished)) == 0);
    return thread;
}

SCENARIO(deep_stacks) {
    for (int i = 0; i < 40; i++) {
        start_worker(use_stack, &finished);
    }
    wait_then_trim();
}

static void *do_little(void *unused) {
    sem_post(&finished);
    return unused;
}

SCENARIO(unjoined) {
    static pthread_t threads[1000];
    for (size_t i = 0; i < 1000; i++) {
        threads[i] = start_worker(do_little, NULL);
    }
    pause_for_test();
    for (size_t i = 0; i < 1000; i++) {
        join_thread(threads[i]);
    }
    wait_then_trim();
}

static void *take_turn(void *unused) {
    for (size_t i = 0; i < 2000; i++) {
        blocks[i] = read_request(8000);
    }
    sink = keep_summary(8000);
    free_blocks(2000);
    sem_post(&finished);
    pause();
    return unused;
}

SCENARIO(turns) {
    for (int i = 0; i < 5; i++) {
        start_worker(take_turn, NULL);
    }
    wait_then_trim();
}

/* Freeing a block that had its own mapping raises the threshold for that. The argument is the size
 * of the later blocks. */
SCENARIO(raised_threshold) {
    size_t size = (size_t)number_argument(0);
    free(read_request(MIB));
    for (size_t i = 0; i < 64 * MIB / size; i++) {
        blocks[i] = read_request(size);
    }
    sink = keep_summary(120 * KIB);
    free_blocks(64 * MIB / size);
    wait_then_trim();
}

/* This is for the other allocators. The argument names their function that returns memory. */
SCENARIO(freed) {
    for (size_t i = 0; i < 20000; i++) {
        blocks[i] = read_request(4096);
    }
    for (size_t i = 0; i < 8000; i++) {
        sink = load_cache(4096);
    }
    memset(map_segment(24 * MIB, PROT_READ | PROT_WRITE), 1, 24 * MIB);
    free_blocks(20000);
    while (pause_for_test()) {
        void (*release)(int) = (void (*)(int))dlsym(RTLD_DEFAULT, arguments[0]);
        release(1);
    }
}

/* Three workers share their master's blocks and buffers, and each has blocks of its own. */
SCENARIO(workers) {
    for (size_t i = 0; i < 40000; i++) {
        sink = load_cache(1000);
    }
    const volatile char *buffers = share_buffers();
    int ready[2];
    CHECK(pipe(ready) == 0);
    for (int i = 0; i < 3; i++) {
        char byte = 0;
        if (fork() == 0) {
            for (size_t at = 0; at < 40 * MIB; at += 4 * KIB) {
                (void)buffers[at];
            }
            for (size_t j = 0; j < 8000; j++) {
                sink = read_request(1000);
            }
            CHECK(write(ready[1], &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) >= 0);
            _exit(0);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
    }
    wait_then_trim();
}

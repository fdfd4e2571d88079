/* Gives glibc's heap many shapes. It counts every block, libc's own too, and then prints the number
 * of blocks and their usable bytes and waits. Link it with --wrap for the functions below if it is
 * static. */
#include "scenario.h"

#include <dlfcn.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define PAGE ((size_t)getpagesize())
#define MEBIBYTE ((size_t)1 << 20)

static struct { _Atomic long blocks, bytes; } tally;

static void *count(void *block, long sign) {
    if (block) {
        tally.blocks += sign;
        tally.bytes += sign * (long)malloc_usable_size(block);
    }
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are libc's and the linker's. */
#ifdef STATIC
#define OURS(name) __wrap_##name
#else
#define OURS(name) name
#endif
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t number, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

void *OURS(malloc)(size_t size) {
    return count(__libc_malloc(size), 1);
}

void *OURS(calloc)(size_t number, size_t size) {
    return count(__libc_calloc(number, size), 1);
}

void *OURS(realloc)(void *block, size_t size) {
    return count(__libc_realloc(count(block, -1), size), 1);
}

void *OURS(memalign)(size_t alignment, size_t size) {
    return count(__libc_memalign(alignment, size), 1);
}

void OURS(free)(void *block) {
    __libc_free(count(block, -1));
}

/* Every block that is not freed hangs from here, so none is unreachable. */
static void *_Atomic kept;

static void *keep(void *block) {
    CHECK(block);
    *(void **)block = __atomic_exchange_n((void **)&kept, block, __ATOMIC_SEQ_CST);
    return block;
}

static void report(void) {
    char line[64];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    snprintf(line, sizeof line, "%d %ld %ld", getpid(), tally.blocks, tally.bytes);
    say(line);
    pause_for_test();
    _exit(0);
}

/* Leaves chunks in the thread's cache, in fast bins and in the other bins. */
static void churn(void) {
    enum { BLOCKS = 600 };
    void *blocks[BLOCKS];
    unsigned long state = 1;
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = malloc(8 + next_random(&state) % (i % 4 ? 110 : 3000));
    }
    for (int i = 0; i < BLOCKS; i++) {
        if (next_random(&state) % 3) {
            free(blocks[i]);
        } else {
            keep(blocks[i]);
        }
    }
}

static void fill(size_t bytes) {
    for (size_t i = 0; i < bytes / 60000; i++) {
        keep(malloc(60000 + i % 7 * 16));
    }
}

static sem_t done;

static void *work_and_stay(void *work) {
    ((void (*)(void))work)();
    sem_post(&done);
    for (;;) {
        pause();
    }
}

static void in_thread(void (*work)(void)) {
    start_thread(work_and_stay, (void *)work);
    CHECK(sem_wait(&done) == 0);
}

static void *churn_and_end(void *unused) {
    churn();
    return unused;
}

static void nothing(void) {
}

static void one_block(void) {
    keep(malloc(8));
}

static void several_heaps(void) {
    fill(150 * MEBIBYTE);
    churn();
}

static void *map_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static void block_sbrk(void) {
    char *end = (char *)sbrk(0) + -(uintptr_t)sbrk(0) % PAGE;
    CHECK(mmap(end, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
          end);
}

static void make_mapped(void) {
    keep(malloc(MEBIBYTE));
    keep(calloc(1, 3 * MEBIBYTE));
    for (size_t alignment = 32; alignment <= 4 * MEBIBYTE; alignment *= 2) {
        keep(memalign(alignment, MEBIBYTE));
        keep(realloc(memalign(alignment, MEBIBYTE), 3 * MEBIBYTE));
        keep(realloc(memalign(alignment, 3 * MEBIBYTE), MEBIBYTE));
    }
    keep(realloc(malloc(MEBIBYTE), 9 * MEBIBYTE));
    keep(realloc(malloc(MEBIBYTE), 100));
}

SCENARIO(unused) {
    report();
}

SCENARIO(only_mapped) {
    keep(malloc(MEBIBYTE));
    report();
}

SCENARIO(plain) {
    churn();
    report();
}

SCENARIO(threads) {
    run_threads(3, churn_and_end);
    in_thread(nothing);
    in_thread(one_block);
    for (int i = 0; i < 4; i++) {
        in_thread(churn);
    }
    churn();
    report();
}

SCENARIO(large_arenas) {
    in_thread(several_heaps);
    in_thread(several_heaps);
    report();
}

/* The rest of the top chunk becomes a fencepost of another shape if it is small. */
static void fill_heaps_to_the_brim(void) {
    for (size_t size = 24; size <= 72; size += 16) {
        uintptr_t heap = (uintptr_t)keep(malloc(8)) >> 26;
        char *block;
        do {
            block = keep(malloc(60000));
        } while ((uintptr_t)(block + 130000) >> 26 == heap);
        while ((uintptr_t)keep(malloc(size)) >> 26 == heap) {
        }
    }
}

SCENARIO(full_heaps) {
    in_thread(fill_heaps_to_the_brim);
    report();
}

SCENARIO(mapped) {
    make_mapped();
    churn();
    report();
}

SCENARIO(sbrk_blocked) {
    churn();
    block_sbrk();
    fill(3 * MEBIBYTE);
    keep(malloc(MEBIBYTE));
    for (int i = 0; i < 100000; i++) {
        keep(malloc(i < 50000 ? 24 : 40));
    }
    churn();
    report();
}

SCENARIO(foreign_sbrk) {
    static const size_t sizes[] = {8, 4096, 12345, 1 << 20};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        memset(sbrk((intptr_t)sizes[i]), i % 2 ? 0 : 'x', sizes[i]);
        fill(MEBIBYTE / 2);
    }
    churn();
    report();
}

SCENARIO(split_regions) {
    churn();
    for (size_t size = 8 * PAGE; size < 4 * MEBIBYTE; size *= 64) {
        char *block = keep(memalign(PAGE, size));
        /* Only a word in the last region leads to this block. */
        *(void **)(block + size - 8) = malloc(100);
        CHECK(mprotect(block + PAGE, PAGE, PROT_NONE) == 0);
        CHECK(madvise(block + 3 * PAGE, PAGE, MADV_DONTDUMP) == 0);
        CHECK(mlock(block + 5 * PAGE, PAGE) == 0);
    }
    /* And only a pointer into its last region leads to this one. */
    static char *volatile inside;
    inside = (char *)memalign(PAGE, 3 * PAGE) + 2 * PAGE + 8;
    CHECK(mprotect(inside - 8 - PAGE, PAGE, PROT_READ) == 0);
    char *small = NULL;
    for (int i = 0; i < 5000; i++) {
        small = keep(malloc(200));
    }
    CHECK(madvise(small - (uintptr_t)small % PAGE - 4 * PAGE, 2 * PAGE, MADV_DONTDUMP) == 0);
    report();
}

static void go_on_in_child(void) {
    pid_t child = fork();
    if (child != 0) {
        expect_success(child);
        _exit(0);
    }
}

SCENARIO(forked) {
    churn();
    in_thread(churn);
    in_thread(one_block);
    in_thread(churn);
    go_on_in_child();
    fill(MEBIBYTE);
    report();
}

SCENARIO(forked_and_stacks_reused) {
    in_thread(churn);
    in_thread(churn);
    go_on_in_child();
    in_thread(churn);
    in_thread(nothing);
    report();
}

#ifndef STATIC
static void *second_libc;

static void use_second_libc(void) {
    void *(*other_malloc)(size_t) = (void *(*)(size_t))dlsym(second_libc, "malloc");
    void (*other_free)(void *) = (void (*)(void *))dlsym(second_libc, "free");
    void *freed[20];
    for (size_t i = 0; i < 60; i++) {
        keep(count(other_malloc(i ? 60000 : MEBIBYTE), 1));
    }
    for (size_t i = 0; i < 20; i++) {
        freed[i] = other_malloc(40);
    }
    for (size_t i = 0; i < 20; i++) {
        other_free(freed[i]);
    }
}

SCENARIO(two_libcs) {
    second_libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
    CHECK(second_libc);
    use_second_libc();
    churn();
    report();
}
#endif

/* Copies the two words before a block, which are its chunk's header. */
static void copy_header(void *to, const void *block) {
    memcpy(to, (const char *)block - 16, 16);
}

static __thread void *volatile like_caches[3];

SCENARIO(lookalikes) {
    /* An empty thread cache of each size, where libc keeps the pointer to its own. */
    like_caches[0] = keep(calloc(1, 0x280));
    like_caches[1] = calloc(1, 0x280);
    like_caches[2] = calloc(1, 0x2f8);
    /* A cache that holds a block which is in use, with all but the key. */
    uintptr_t *cache = calloc(1, 0x280);
    uintptr_t *cached = calloc(1, 24);
    cache[0] = 1;
    cache[16] = (uintptr_t)cached;
    cached[0] = (uintptr_t)cached >> 12;
    cached[1] = 0x9e3779b97f4a7c15;
    ((void **)keep(malloc(16)))[1] = cache;
    /* A mapped chunk in a mapping of the program's, and another in a heap. */
    uintptr_t *own = map_pages(MEBIBYTE);
    copy_header(own, keep(malloc(MEBIBYTE / 4)));
    own[1] += PAGE;
    copy_header((char *)keep(memalign(PAGE, 3 * PAGE)) + PAGE, keep(malloc(MEBIBYTE / 4)));
    /* A whole heap, aligned as one. */
    in_thread(churn);
    char *heap = (char *)((uintptr_t)kept >> 26 << 26);
    char *room = map_pages(65 * MEBIBYTE);
    memcpy(room + -(uintptr_t)room % (64 * MEBIBYTE), heap, 16 * PAGE);
    report();
}

/* In the scenarios from here on, the heap cannot be known in full. */

SCENARIO(twin_of_mapped) {
    churn();
    copy_header(map_pages(2 * MEBIBYTE), keep(malloc(MEBIBYTE)));
    report();
}

SCENARIO(twin_of_piece) {
    churn();
    block_sbrk();
    fill(2 * MEBIBYTE);
    uintptr_t *words = map_pages(PAGE);
    size_t last = PAGE / 8 - 1;
    words[1] = (PAGE - 32) | 1;
    words[last - 2] = words[last] = 16 | 1;
    report();
}

SCENARIO(chunk_in_foreign_sbrk) {
    churn();
    uintptr_t *words = sbrk((intptr_t)PAGE);
    char *second;
    while ((second = keep(malloc(60000))) < (char *)words + 60000) {
    }
    words[9] = (uintptr_t)(second - 16 - (char *)&words[8]) | 1;
    report();
}

static void overflow(void) {
    churn();
    char *block = keep(malloc(5000));
    keep(malloc(5000));
    memset(block + 8, 'x', 5100);
}

SCENARIO(overflow_in_main_heap) {
    in_thread(churn);
    overflow();
    report();
}

SCENARIO(overflow_in_other_heap) {
    in_thread(overflow);
    report();
}

SCENARIO(underflow_of_mapped) {
    churn();
    ((uintptr_t *)keep(malloc(MEBIBYTE)))[-1] = 0;
    report();
}

/* The first blocks to be freed go to the thread's cache, and the last to a fast bin. */
static void write_after_free(int which, uintptr_t value) {
    uintptr_t *blocks[12];
    for (int i = 0; i < 12; i++) {
        blocks[i] = malloc(40);
    }
    for (int i = 0; i < 12; i++) {
        free(blocks[i]);
    }
    *blocks[which] = value; /* NOLINT(clang-analyzer-unix.Malloc) */
    report();
}

SCENARIO(write_to_cached) {
    write_after_free(4, 0);
}

SCENARIO(write_to_fast) {
    in_thread(churn);
    write_after_free(10, 12345678);
}

/* These two are for other tests than those of shapes. */

SCENARIO(a_bit_of_everything) {
    churn();
    if (arguments[0]) {
        block_sbrk();
    } else {
        CHECK(sbrk(100) != (void *)-1);
    }
    fill(2 * MEBIBYTE);
    keep(malloc(MEBIBYTE / 4));
    keep(memalign(256, MEBIBYTE / 4));
    keep(memalign(2 * PAGE, MEBIBYTE / 4));
    in_thread(churn);
    in_thread(one_block);
    go_on_in_child();
    churn();
    report();
}

/* Says where the tally is, and stops before and after the part that is to be stepped through. */
SCENARIO(stepped) {
    void *blocks[24];
    void *where = &tally;
    for (int i = 0; i < 24; i++) {
        blocks[i] = malloc(40);
    }
    keep(malloc(40));
    for (int i = 0; i < 22; i++) {
        free(blocks[i]);
    }
    CHECK(write(STDOUT_FILENO, &where, sizeof where) == sizeof where && raise(SIGSTOP) == 0);
    free(blocks[22]);
    blocks[0] = malloc(40);
    free(blocks[23]);
    blocks[1] = malloc(5000); /* This merges the fast bins. */
    blocks[2] = realloc(malloc(100000), 120000);
    blocks[3] = malloc(100000);
    free(blocks[1]);
    free(realloc(memalign(64, MEBIBYTE), 2 * MEBIBYTE));
    CHECK(raise(SIGSTOP) == 0);
}

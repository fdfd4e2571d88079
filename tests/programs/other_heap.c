/* Loses some blocks and keeps others, under whichever allocator it is given. Only functions named
 * lose_* make lost blocks, and it prints how many each made. Then it does what its argument says,
 * prints "ready" and its pid, and waits for its input to end. */
#include <dlfcn.h>
#include <heapprof.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

/* These allocators leave no gap after a block. So the address of the next mapping can be the end of
 * a lost one, and hold it with all that it leads to. Short lists and rings keep that small. */
enum { MANY = 2000, LINKED = 10, WORKERS = 3, SLOTS = 256 };

struct node {
    struct node *next, *other;
};

static void *volatile kept[MANY], *volatile kept_one, *volatile dropped;
static void **volatile mapping, **volatile raised;
static _Thread_local void *volatile kept_by_thread;

static void announce_and_wait(void) {
    char line[32];
    write(STDOUT_FILENO, line, (size_t)snprintf(line, sizeof line, "ready %d\n", getpid()));
    while (read(STDIN_FILENO, line, 1) > 0) {
    }
}

static APART struct node *keep_list(int length) {
    struct node *head = NULL;
    for (int i = 0; i < length; i++) {
        struct node *node = calloc(1, 48);
        node->next = head;
        head = node;
    }
    return head;
}

/* The only pointer to each list is in the last usable word of a block. */
static APART void keep_in_slack(void) {
    for (size_t i = 0; i < MANY; i++) {
        size_t size = 17 + i * 7;
        void **block = i % 3 == 0   ? malloc(size)
                       : i % 3 == 1 ? realloc(malloc(size), size * 5 / 8)
                                    : memalign((size_t)32 << i % 7, size % 600 + 8);
        memset(block, 0, malloc_usable_size(block));
        block[malloc_usable_size(block) / sizeof *block - 1] = keep_list(2);
        kept[i] = block;
    }
}

/* The allocator has just returned memory to the kernel, and may be using the break too. */
static APART void keep_in_own_memory(void) {
    enum { SIZE = 64 << 20 };
    void *huge = malloc(SIZE);
    uintptr_t hint = (uintptr_t)huge & ~(PAGE - 1);
    free(huge);
    mapping = mmap((void *)hint, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapping[0] = keep_list(100);
    mapping[SIZE / sizeof *mapping - 1] = keep_list(100);
    raised = sbrk(64);
    raised[0] = keep_list(100);
    free(malloc(2 * SIZE));
}

/* This leaves the allocator's caches and free memory full of addresses that are used again. */
static APART void churn(size_t size) {
    struct node *head = NULL;
    for (size_t i = 0; i < (2 << 20) / size + 4; i++) {
        struct node *node = calloc(1, size);
        *node = (struct node){head, head};
        head = node;
    }
    while (head) {
        struct node *next = head->next;
        free(head);
        head = next;
    }
}

static APART int lose_singles(void) {
    for (size_t i = 0; i < MANY; i++) {
        dropped = calloc(1, i % 500);
    }
    return MANY;
}

static APART int lose_lists(void) {
    for (int i = 0; i < MANY; i++) {
        struct node *node = calloc(1, 80);
        node->next = i % LINKED == 0 ? NULL : dropped;
        dropped = node;
    }
    return MANY;
}

static APART int lose_trees(void) {
    enum { NODES = 2047 };
    static struct node *nodes[NODES];
    for (int i = NODES - 1; i >= 0; i--) {
        nodes[i] = calloc(1, 96);
        if (2 * i + 2 < NODES) {
            *nodes[i] = (struct node){nodes[2 * i + 1], nodes[2 * i + 2]};
        }
    }
    explicit_bzero(nodes, sizeof nodes);
    return NODES;
}

static APART int lose_cycles(void) {
    for (int ring = 0; ring < MANY / LINKED; ring++) {
        struct node *first = calloc(1, 112);
        first->next = first;
        for (int i = 1; i < LINKED; i++) {
            struct node *node = calloc(1, 112);
            node->next = first->next;
            first->next = node;
        }
        dropped = first;
    }
    return MANY;
}

static APART int lose_large(void) {
    enum { COUNT = 100 };
    for (size_t i = 0; i < COUNT; i++) {
        dropped = calloc(1, 100000 + i * 3000);
    }
    return COUNT;
}

/* memmove leaves what it last moved in vector registers, and jemalloc moves addresses with it. */
static APART void scrub(void) {
    char area[64 << 10];
    explicit_bzero(area, sizeof area);
    for (size_t size = 16; size <= 2048; size *= 2) {
        memmove(area, area + 8, size);
    }
}

static APART void leak_every_shape(void) {
    for (size_t size = 80; size <= 112; size += 16) {
        churn(size);
    }
    churn(200000);
    printf("lose_singles %d\n", lose_singles());
    printf("lose_lists %d\n", lose_lists());
    printf("lose_trees %d\n", lose_trees());
    printf("lose_cycles %d\n", lose_cycles());
    printf("lose_large %d\n", lose_large());
    fflush(stdout);
    dropped = NULL;
    kept_by_thread = keep_list(100);
}

/* Passes lists between threads, and moves the array that alone holds some of them. */
static void *keep_busy(void *seed) {
    static struct node *shared[SLOTS];
    unsigned state = (unsigned)(uintptr_t)seed;
    struct node **own = calloc(SLOTS, sizeof *own);
    for (unsigned round = 0;; round++) {
        struct node **slot = &own[rand_r(&state) % SLOTS];
        struct node *list =
            __atomic_exchange_n(&shared[rand_r(&state) % SLOTS], *slot, __ATOMIC_SEQ_CST);
        *slot = keep_list(1 + rand_r(&state) % 4);
        while (list) {
            struct node *next = list->next;
            free(list);
            list = next;
        }
        if (round % 4 == 0) {
            own = realloc(own, SLOTS * sizeof *own << rand_r(&state) % 4);
        }
    }
    return NULL;
}

static char *guarded;

static void wait_in_handler(int number) {
    (void)number;
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
    announce_and_wait();
    _exit(0);
}

/* Returns a block with a page that cannot be read. Each end of it holds a list. */
static APART void **keep_guarded(void) {
    void **block = calloc(8, PAGE);
    block[0] = keep_list(100);
    block[8 * PAGE / sizeof *block - 1] = keep_list(100);
    guarded = (char *)(((uintptr_t)block + 4 * PAGE) & ~(PAGE - 1));
    mprotect(guarded, PAGE, PROT_NONE);
    return block;
}

static APART void keep_directly(const char *function) {
    static void *(*volatile allocate)(size_t size, int flags);
    allocate = dlsym(RTLD_DEFAULT, function);
    void **block = allocate(64, 0);
    block[0] = keep_list(100);
    kept_one = block;
}

/* mimalloc takes what it is given before it maps more. */
static APART void keep_in_given_memory(void) {
    enum { SIZE = 256 << 20, ALIGNMENT = 64 << 20 };
    _Bool (*manage)(void *start, size_t size, _Bool committed, _Bool large, _Bool zero, int node) =
        dlsym(RTLD_DEFAULT, "mi_manage_os_memory");
    char *memory =
        mmap(NULL, SIZE + ALIGNMENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    manage(memory + -(uintptr_t)memory % ALIGNMENT, SIZE, 1, 0, 1, -1);
    void **block = malloc(200 << 20);
    block[0] = keep_list(100);
    kept_one = block;
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    keep_in_slack();
    keep_in_own_memory();
    leak_every_shape();
    if (strcmp(mode, "busy") == 0) {
        for (uintptr_t i = 0; i < WORKERS; i++) {
            pthread_create(&(pthread_t){0}, NULL, keep_busy, (void *)i);
        }
    } else if (strcmp(mode, "pause") == 0) {
        heapprof_set_rate(0);
        void **unseen = calloc(1, 64);
        heapprof_set_rate(1);
        *unseen = keep_list(100);
        kept_one = unseen;
    } else if (strcmp(mode, "fork") == 0) {
        if (fork() != 0) {
            return wait(NULL) < 0;
        }
        *(void **)kept[0] = keep_list(100);
    } else if (strcmp(mode, "guard") == 0) {
        kept_one = keep_guarded();
    } else if (strcmp(mode, "resize") == 0) {
        signal(SIGSEGV, wait_in_handler);
        kept_one = realloc(keep_guarded(), 64 << 20);
    } else if (strcmp(mode, "give") == 0) {
        keep_in_given_memory();
    } else if (strcmp(mode, "direct") == 0) {
        keep_directly(arguments[2]);
    }
    scrub();
    announce_and_wait();
    return 0;
}

/* Preloaded behind heapprof, this takes the stack of every allocation with libgcc's unwinder and
 * counts its hash in the file witness.<pid>. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#define SLOTS (1 << 20)

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static struct { _Atomic uint64_t hash, count; } * table;

static int is_left_out(uintptr_t address) {
    Dl_info about;
    return dladdr((void *)address, &about) &&
           (strstr(about.dli_fname, "libheapprof") || strstr(about.dli_fname, "witness") ||
            (about.dli_sname &&
             (!strncmp(about.dli_sname, "_Znwm", 5) || !strncmp(about.dli_sname, "_Znam", 5))));
}

/* dladdr is slow. */
static int is_left_out_remembered(uintptr_t address) {
    static _Atomic uintptr_t answers[1 << 16];
    _Atomic uintptr_t *slot = &answers[address % 65521];
    uintptr_t answer = *slot;
    if (answer >> 1 != address) {
        *slot = answer = address << 1 | (uintptr_t)is_left_out(address);
    }
    return (int)(answer & 1);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    uint64_t *hash = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (address != 0 && (*hash != 0 || !is_left_out_remembered(address - 1))) {
        *hash = *hash * 1000003 + (address - 1);
    }
    return _URC_NO_REASON;
}

static void *note(void *block) {
    if (!table) {
        char name[32];
        snprintf(name, sizeof name, "witness.%d", getpid());
        int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
        if (ftruncate(file, SLOTS * sizeof *table) != 0) {
            _exit(99);
        }
        table = mmap(NULL, SLOTS * sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    uint64_t hash = 0;
    _Unwind_Backtrace(add_frame, &hash);
    for (uint64_t slot = hash % (SLOTS - 3); block; slot = (slot + 1) % SLOTS) {
        uint64_t present = 0;
        if (atomic_compare_exchange_strong(&table[slot].hash, &present, hash) || present == hash) {
            table[slot].count++;
            break;
        }
    }
    return block;
}

void *malloc(size_t size) {
    return note(__libc_malloc(size));
}

void *calloc(size_t count, size_t size) {
    return note(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size) {
    return note(__libc_realloc(block, size));
}

void *aligned_alloc(size_t alignment, size_t size) {
    return note(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = note(__libc_memalign(alignment, size));
    return 0;
}

/* A program with an allocator of its own, which no preloaded library can get in front of. */
#include "scenario.h"

#include <sys/mman.h>

static _Alignas(16) char heap[256 * MIB];
static size_t used;

void *malloc(size_t size) {
    used += (size + 31) & ~(size_t)15;
    return heap + used - ((size + 15) & ~(size_t)15);
}

void free(void *block) {
    (void)block;
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void *realloc(void *block, size_t size) {
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

SCENARIO(allocate) {
    char *block = reallocarray(malloc(CERTAIN), 10, 10);
    CHECK(block > heap && block < heap + sizeof heap);
}

SITE void tracker(void) {
    heapprof_track(heap, CERTAIN);
}

/* Linked to early.c, which has opened a plugin. Generated code then takes the plugin's place. */
SCENARIO(track_where_a_plugin_was) {
    /* push %rax; call *%rdi; pop %rax; ret */
    static const uint8_t code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
    void *handle = *(void **)dlsym(RTLD_DEFAULT, "early_plugin");
    void *place = (void *)((uintptr_t)dlsym(handle, "plugin_allocate") & ~(uintptr_t)4095);
    dlclose(handle);
    CHECK(mmap(place, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == place);
    ((void (*)(void (*)(void)))memcpy(place, code, sizeof code))(tracker);
}

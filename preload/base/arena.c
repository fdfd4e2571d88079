#include "base/arena.h"

#include "base/system.h"

#define SMALLEST_CHUNK ((size_t)512 << 10)
#define LARGEST_CHUNK ((size_t)16 << 20)

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
};

static bool add_chunk(struct arena *arena, size_t needed) {
    size_t size = arena->newest ? 2 * arena->newest->size : SMALLEST_CHUNK;
    if (size > LARGEST_CHUNK) {
        size = LARGEST_CHUNK;
    }
    if (size < needed + sizeof(struct arena_chunk)) {
        size = needed + sizeof(struct arena_chunk);
    }
    struct arena_chunk *chunk = system_map(size);
    if (!chunk) {
        return false;
    }
    *chunk = (struct arena_chunk){arena->newest, size};
    arena->newest = chunk;
    arena->used = sizeof *chunk;
    return true;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (arena->failed || __builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    bytes = (bytes + 7) & ~(size_t)7;
    if ((!arena->newest || bytes > arena->newest->size - arena->used) && !add_chunk(arena, bytes)) {
        arena->failed = true;
        return NULL;
    }
    void *memory = (char *)arena->newest + arena->used;
    arena->used += bytes;
    return memory;
}

void arena_release(struct arena *arena) {
    while (arena->newest) {
        struct arena_chunk *chunk = arena->newest;
        arena->newest = chunk->older;
        system_unmap(chunk, chunk->size);
    }
    *arena = (struct arena){0};
}

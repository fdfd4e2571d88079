/* Memory for one dump: mapped apart from the host's heap, and given back all at once.
 * Safe inside malloc and signal handlers. An arena belongs to one thread. */
#ifndef HEAPPROF_BASE_ARENA_H
#define HEAPPROF_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed struct is an empty arena. */
struct arena {
    struct arena_chunk *newest;
    size_t used; /* of the newest chunk */
    bool failed; /* stays set, so a long computation need check only once at its end */
};

/* Returns zeroed memory that is aligned for any integer or pointer, or NULL on failure. */
void *arena_allocate(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))

void arena_release(struct arena *arena);

#endif

/* Allocation and growing arrays. Running out of memory ends the command with a message. */
#ifndef HEAPPROF_SUPPORT_MEMORY_H
#define HEAPPROF_SUPPORT_MEMORY_H

#include "base/arena.h"

#include <stddef.h>
#include <stdlib.h>

_Noreturn void memory_exhausted(void);

/* Returns zeroed memory, and never NULL. */
void *memory_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
#define NEW(type, count) ((type *)memory_allocate(count, sizeof(type)))
char *memory_copy_text(const char *text) __attribute__((returns_nonnull));
void *memory_from_arena(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* A zeroed vector is empty. Its owner frees `items`. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a declaration */                       \
        size_t count, capacity;                                                                    \
    }

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));
void *memory_extend(void *items, size_t *count, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

/* Makes room for `more` items beyond the count. */
#define VECTOR_RESERVE(vector, more)                                                               \
    ((vector).items && (vector).capacity - (vector).count >= (more)                                \
         ? (void)0                                                                                 \
         : (void)((vector).items = memory_grow((vector).items, &(vector).capacity,                 \
                                               (vector).count + (more), sizeof *(vector).items)))

#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vector).items) pushed = __VA_ARGS__;                                          \
        VECTOR_RESERVE(vector, 1);                                                                 \
        (vector).items[(vector).count++] = pushed;                                                 \
    } while (0)

/* Adds zeroed items until there are `needed`. */
#define VECTOR_EXTEND(vector, needed)                                                              \
    ((vector).items = memory_extend((vector).items, &(vector).count, &(vector).capacity, needed,   \
                                    sizeof *(vector).items))

#define VECTOR_SORT(vector, compare)                                                               \
    ((vector).count > 1 ? qsort((vector).items, (vector).count, sizeof *(vector).items, compare)   \
                        : (void)0)

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable. */
#define FOR_EACH(item, vector)                                                                     \
    for (__typeof__(*(vector).items) *item = (vector).items;                                       \
         item && item < (vector).items + (vector).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Compares as qsort expects: the result is negative if `one` is the smaller. */
#define COMPARE(one, other) (((one) > (other)) - ((one) < (other)))

#endif

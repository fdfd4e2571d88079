/* Numbers distinct keys 0, 1, 2 and so on, in the order that they come. */
#ifndef HEAPPROF_SUPPORT_KEYED_H
#define HEAPPROF_SUPPORT_KEYED_H

#include "base/arena.h"

#include <stdint.h>

/* A zeroed struct is an empty table. */
struct keyed {
    struct keyed_entry *entries;
    struct arena arena;
    uint32_t count;
};

#define KEYED_ABSENT UINT32_MAX

/* A key is its bytes, so a struct must have no padding. */
uint32_t keyed_add(struct keyed *keyed, const void *key, size_t size);
uint32_t keyed_find(const struct keyed *keyed, const void *key, size_t size);
/* These two give the table's own copy of the key instead, which is aligned for numbers and pointers
 * and has a zero after it. The second gives NULL for a key that is absent. */
const void *keyed_add_copy(struct keyed *keyed, const void *key, size_t size);
const void *keyed_find_copy(const struct keyed *keyed, const void *key, size_t size);
void keyed_free(struct keyed *keyed);

#endif

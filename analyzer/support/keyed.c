#include "support/keyed.h"

#include "base/hash.h"
#include "support/memory.h"

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)hash_bytes(0, key, size))
#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>

struct keyed_entry {
    UT_hash_handle hh;
    uint32_t number;
    _Alignas(uint64_t) char key[];
};

static const struct keyed_entry *intern(struct keyed *keyed, const void *key, size_t size) {
    unsigned hash;
    struct keyed_entry *entry;
    HASH_VALUE(key, size, hash);
    HASH_FIND_BYHASHVALUE(hh, keyed->entries, key, size, hash, entry);
    if (!entry) {
        entry = memory_from_arena(&keyed->arena, offsetof(struct keyed_entry, key) + size + 1);
        entry->number = keyed->count++;
        memcpy(entry->key, key, size);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, keyed->entries, entry->key, size, hash, entry);
    }
    return entry;
}

uint32_t keyed_add(struct keyed *keyed, const void *key, size_t size) {
    return intern(keyed, key, size)->number;
}

const void *keyed_add_copy(struct keyed *keyed, const void *key, size_t size) {
    return intern(keyed, key, size)->key;
}

static const struct keyed_entry *find(const struct keyed *keyed, const void *key, size_t size) {
    const struct keyed_entry *entry;
    HASH_FIND(hh, keyed->entries, key, size, entry);
    return entry;
}

uint32_t keyed_find(const struct keyed *keyed, const void *key, size_t size) {
    const struct keyed_entry *entry = find(keyed, key, size);
    return entry ? entry->number : KEYED_ABSENT;
}

const void *keyed_find_copy(const struct keyed *keyed, const void *key, size_t size) {
    const struct keyed_entry *entry = find(keyed, key, size);
    return entry ? entry->key : NULL;
}

void keyed_free(struct keyed *keyed) {
    HASH_CLEAR(hh, keyed->entries);
    arena_release(&keyed->arena);
    keyed->count = 0;
}

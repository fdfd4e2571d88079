/* uthash, with its memory in an arena. A function that adds to a table must have a variable
 * `arena` in scope. A failed addition leaves the table whole and shows in arena->failed. */
#ifndef HEAPPROF_PROFILE_TABLE_H
#define HEAPPROF_PROFILE_TABLE_H

#include "base/arena.h"
#include "base/hash.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)hash_bytes(0, key, size))
#define uthash_malloc(size) arena_allocate(arena, 1, size)
#define uthash_free(memory, size) ((void)0)

#include <uthash.h>

/* A table grows when a chain gets this long. In a large one, each link is a cache miss. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a variable. */
#define TABLE_FOR_EACH(type, item, table) for (type *item = (table); item; item = item->hh.next)

#endif

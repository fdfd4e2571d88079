/* A stack's first slot in the table follows from its return address and its height. If another is
 * there, the next slot follows from the first word in which they differ, and so on. So stacks that
 * share their inner frames form a tree, and those that were met first are near its root. */
#include "unwind/memo.h"

#include "base/assertion.h"
#include "base/hash.h"
#include "base/system.h"
#include "unwind/registry.h"
#include "unwind/stack_memory.h"

#include <string.h>

#define SLOT_BITS 14
#define MOST_HOPS 8
/* Words are compared so many at a time. A trail repeats its last one to fill up. */
#define STRIDE 4
/* When this much room is used up, everything is forgotten. It should fit a processor's second-level
 * cache. */
#define ROOM ((size_t)1 << 20)

struct entry {
    uintptr_t ip;
    uint64_t shape;
    uint16_t word_count, plugin_count;
    struct memo_note note;
    struct trail_word words[]; /* and then the plugins */
};

struct memo {
    uint32_t *free_slot; /* where the stack that was not recalled would go */
    size_t used;
    struct trail trail;
    uint32_t slots[1 << SLOT_BITS]; /* offsets into `room`, or 0 */
    _Alignas(8) char room[ROOM];
    struct trail_word trail_words[];
};

struct memo *memo_create(uint32_t depth) {
    /* There is room for a return address and a frame pointer for each frame, and for our own
     * frames. */
    uint32_t capacity = (2 * depth + 16) / STRIDE * STRIDE;
    struct memo *memo = system_map(sizeof *memo + capacity * sizeof(struct trail_word));
    if (memo) {
        memo->trail = (struct trail){.word_capacity = capacity, .words = memo->trail_words};
    }
    return memo;
}

void memo_clear(struct memo *memo) {
    if (memo->used != 0) {
        memset(memo->slots, 0, sizeof memo->slots);
        memo->used = 0;
    }
}

/* With the same shape, a trail's offsets all lie in readable memory. One of them may be that of
 * `start->fp`, which is why its distance is part of the shape. */
static uint64_t shape_of(const struct unwind_registers *start, uintptr_t height) {
    return height << 32 | (uint32_t)(start->sp - (uintptr_t)start);
}

static size_t plugins_offset(size_t word_count) {
    return sizeof(struct entry) + word_count * sizeof(struct trail_word);
}

static ALWAYS_INLINE uintptr_t word_now(uintptr_t sp, const struct trail_word *word) {
    uintptr_t value;
    memcpy(&value, (const char *)sp + word->offset, sizeof value);
    return value;
}

static ALWAYS_INLINE const struct trail_word *first_difference(const struct entry *entry,
                                                               uintptr_t sp) {
    const struct trail_word *word = entry->words;
    for (const struct trail_word *end = word + entry->word_count; word < end; word += STRIDE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < STRIDE; i++) {
            if (UNLIKELY(word_now(sp, word + i) != word[i].value)) {
                return word + i;
            }
        }
    }
    return NULL;
}

static bool has_same_plugins(const struct entry *entry) {
    const struct trail_plugin *plugin =
        (const void *)((const char *)entry + plugins_offset(entry->word_count));
    for (uint32_t i = 0; i < entry->plugin_count; i++, plugin++) {
        if (!registry_is_loaded(plugin->module, plugin->address, plugin->bias)) {
            return false;
        }
    }
    return true;
}

struct memo_note *memo_recall(struct memo *memo, const struct unwind_registers *start) {
    uintptr_t ip = start->ip;
    uintptr_t sp = start->sp;
    uintptr_t height = stack_memory_own_height(sp);
    uint64_t shape = shape_of(start, height);
    uint64_t hash = (ip + height * 0x10001) * HASH_MULTIPLIER;
    memo->free_slot = NULL;
    for (unsigned hop = 0; hop < MOST_HOPS && LIKELY(height != 0); hop++) {
        uint32_t *slot = memo->free_slot = &memo->slots[hash >> (64 - SLOT_BITS)];
        if (*slot == 0) {
            break;
        }
        struct entry *entry = (void *)(memo->room + *slot);
        uintptr_t difference = 1;
        if (LIKELY(entry->ip == ip && entry->shape == shape)) {
            const struct trail_word *word = first_difference(entry, sp);
            if (!word) {
                return has_same_plugins(entry) ? &entry->note : NULL;
            }
            difference = word_now(sp, word) + (uintptr_t)word->offset;
        }
        hash = (hash + difference) * HASH_MULTIPLIER;
    }
    return NULL;
}

struct trail *memo_begin_trail(struct memo *memo, const struct unwind_registers *start) {
    struct trail *trail = &memo->trail;
    trail->sp = start->sp;
    trail->height = stack_memory_own_height(start->sp);
    trail->repeatable = memo->free_slot != NULL;
    trail->word_count = trail->plugin_count = 0;
    return trail->repeatable ? trail : NULL;
}

struct memo_note *memo_keep_trail(struct memo *memo, const struct unwind_registers *start) {
    struct trail *trail = &memo->trail;
    if (!trail->repeatable) {
        return NULL;
    }
    for (; trail->word_count % STRIDE != 0; trail->word_count++) {
        trail->words[trail->word_count] = trail->words[trail->word_count - 1];
    }
    ASSERT(trail->word_count <= trail->word_capacity);
    for (uint32_t i = 0; i < trail->word_count; i++) {
        ASSERT(trail->words[i].offset + (intptr_t)sizeof(uintptr_t) <= (intptr_t)trail->height);
    }
    size_t plugins_size = trail->plugin_count * sizeof *trail->plugins;
    size_t size = plugins_offset(trail->word_count) + plugins_size;
    /* The first word stays unused, so that no offset is 0. */
    size_t offset = sizeof(uint64_t) + memo->used;
    if (offset + size > ROOM) {
        memo_clear(memo);
        return NULL;
    }
    struct entry *entry = (void *)(memo->room + offset);
    *entry = (struct entry){start->ip, shape_of(start, trail->height), (uint16_t)trail->word_count,
                            (uint16_t)trail->plugin_count};
    memcpy(entry->words, trail->words, trail->word_count * sizeof *trail->words);
    memcpy((char *)entry + size - plugins_size, trail->plugins, plugins_size);
    *memo->free_slot = (uint32_t)offset;
    memo->used += size;
    return &entry->note;
}

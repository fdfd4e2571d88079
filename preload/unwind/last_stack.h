/* The stack that the last walk found. The next one nearly always has the same outer frames, so it
 * is walked only until it meets this one. A walk must finish one frame to find the next, but the
 * words that it would read from there on are known, and can all be compared at once.
 *
 * A last stack has one user at a time. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_LAST_STACK_H
#define HEAPPROF_UNWIND_LAST_STACK_H

#include "base/module.h"
#include "unwind/machine.h"
#include "unwind/stack_memory.h"

#include <stddef.h>

/* A walk may go this many frames beyond the depth, and the stack may then grow by as many again. So
 * a deep stack needs no whole walk each time that it gets a little shorter or longer. */
#define LAST_STACK_SPARE 32
#define LAST_STACK_MOST_PLUGINS 32
#define LAST_STACK_SPANS 8

/* What a walk found at one return address. */
struct walked {
    struct unwind_registers at;
    uint64_t frame;   /* 0 if it is left out of the stack */
    struct rule rule; /* RULE_NONE if a signal interrupted the code, or SP is not known */
    const struct module *plugin; /* NULL unless its library can be unloaded */
};

/* A return address from which a walk depends on nothing but words of the thread's own stack. The
 * counts include those of all levels further out. */
struct stack_level {
    struct unwind_registers at;
    uint16_t word_count, frame_count, plugin_count;
    bool needs_fp; /* most code uses FP as an ordinary register */
};

struct stack_word {
    const uintptr_t *address;
    uintptr_t value;
};

struct stack_plugin {
    const struct module *module;
    uintptr_t address, bias;
    uint32_t bit; /* the same for all entries of one library */
};

/* An image that walks have been in, in the form that their loop needs. */
struct image_span {
    uintptr_t start, size;
    uint64_t to_frame;           /* added to an address */
    const struct module *plugin; /* NULL unless it can be unloaded */
    bool is_hosts;               /* not ours */
};

/* The arrays start at the outermost frame, except for `walked` and `frames_end`. */
struct last_stack {
    struct stack_level *innermost; /* `levels`, if there is none */
    struct stack_level *levels;    /* the first stands for none, and no walk meets it */
    struct stack_word *words;      /* the first never matches */
    uint64_t *frames_end;          /* the frames lie before this, innermost first */
    uintptr_t stack_top;           /* of the thread that the levels are from */
    uint32_t depth, capacity;
    uint32_t frame_count;
    uint32_t kept_count;   /* of outer frames that no walk has changed since the user set this */
    bool is_cut;           /* the stack goes on beyond the frames */
    bool has_marker;       /* the outermost frame says why the walk could not go on */
    struct walked *walked; /* room for the walk in progress */
    uint32_t spans_found;
    struct image_span spans[LAST_STACK_SPANS];
    struct stack_plugin plugins[LAST_STACK_MOST_PLUGINS];
};

/* Returns how much memory a last stack needs for its arrays, if `depth` frames are wanted. */
size_t last_stack_room(uint32_t depth);
void last_stack_start(struct last_stack *last, uint32_t depth, void *room);

/* Returns the frames, innermost first. */
static inline const uint64_t *last_stack_frames(const struct last_stack *last) {
    return last->frames_end - last->frame_count;
}

/* Returns whether the stack has more frames than are wanted. */
static inline bool last_stack_is_too_deep(const struct last_stack *last) {
    return last->frame_count - last->has_marker > last->depth;
}

/* Gives the stack pointer of each of the innermost `count` frames, as it made its call. */
void last_stack_positions(const struct last_stack *last, uintptr_t *positions, uint32_t count);

bool last_stack_has_plugins(const struct last_stack *last, uint32_t count);

/* Returns the innermost word that has changed. The words are read in the order of a walk, so none
 * is read that a walk would not read. */
static ALWAYS_INLINE const struct stack_word *last_stack_compare(const struct stack_word *word) {
    for (;; word -= 8) {
#pragma GCC unroll 8
        for (int i = 0; i > -8; i--) {
            if (UNLIKELY(*word[i].address != word[i].value)) {
                return word + i;
            }
        }
    }
}

/* Returns whether a walk that has come to `at` would go on as the last one did from `*level`. That
 * starts as the innermost level, and this moves it past those that the walk can no longer meet. */
static ALWAYS_INLINE bool last_stack_meets(const struct last_stack *last,
                                           struct stack_level **level,
                                           const struct unwind_registers *at) {
    struct stack_level *nearest = *level;
    while (nearest->at.sp < at->sp) {
        nearest--;
    }
    *level = nearest;
    if (nearest->at.sp != at->sp || nearest->at.ip != at->ip ||
        (nearest->needs_fp && nearest->at.fp != at->fp) ||
        UNLIKELY(own_stack.top != last->stack_top) ||
        UNLIKELY(stack_memory_own_height(at->sp) == 0)) {
        return false;
    }
    const struct stack_word *changed = last_stack_compare(last->words + nearest->word_count);
    if (LIKELY(changed == last->words)) {
        if (LIKELY(nearest->plugin_count == 0) ||
            last_stack_has_plugins(last, nearest->plugin_count)) {
            return true;
        }
        *level = last->levels;
        return false;
    }
    while (last->words + nearest->word_count >= changed) {
        nearest--;
    }
    *level = nearest;
    return false;
}

/* Returns whether the level and what has been walked make a stack that has enough frames, and not
 * so many that comparing them would be slow. */
static inline bool last_stack_suits(const struct last_stack *last, const struct stack_level *level,
                                    const struct walked *end, uint32_t left_out) {
    return level->frame_count + (end - last->walked) - left_out >
               (last->is_cut ? last->depth : 0) &&
           (level - last->levels) + (end - last->walked) <= last->capacity;
}

/* Replaces all that lies inside `level` by what has been walked up to `end`. */
void last_stack_renew(struct last_stack *last, struct stack_level *level, const struct walked *end);

#endif

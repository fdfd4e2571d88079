/* Everything that one walk depended on: the words that it read, and the libraries that it passed
 * through which can be unloaded. A walk from the same address that finds the same has the same
 * frames. Safe anywhere. */
#ifndef HEAPPROF_UNWIND_TRAIL_H
#define HEAPPROF_UNWIND_TRAIL_H

#include "base/module.h"

#define TRAIL_MOST_PLUGINS 8

struct __attribute__((packed, aligned(4))) trail_word {
    uintptr_t value;
    int32_t offset; /* from the first stack pointer */
};

struct trail_plugin {
    const struct module *module;
    uintptr_t address, bias;
};

struct trail {
    uintptr_t sp;
    uintptr_t height; /* of the thread's own stack above `sp` */
    bool repeatable;  /* false if the walk also depended on something else */
    uint32_t word_count, word_capacity, plugin_count;
    struct trail_plugin plugins[TRAIL_MOST_PLUGINS];
    struct trail_word *words;
};

static inline void trail_add(struct trail *trail, intptr_t offset, uintptr_t value) {
    if (trail->word_count < trail->word_capacity) {
        trail->words[trail->word_count++] = (struct trail_word){value, (int32_t)offset};
    } else {
        trail->repeatable = false;
    }
}

/* Only the thread's own stack can be read again without a check. */
static inline void trail_add_word(struct trail *trail, uintptr_t address, uintptr_t value) {
    trail->repeatable &= address - trail->sp <= trail->height - sizeof value;
    trail_add(trail, (intptr_t)(address - trail->sp), value);
}

static inline void trail_add_plugin(struct trail *trail, struct trail_plugin plugin) {
    for (uint32_t i = 0; i < trail->plugin_count; i++) {
        if (trail->plugins[i].module == plugin.module && trail->plugins[i].bias == plugin.bias) {
            return;
        }
    }
    if (trail->plugin_count < TRAIL_MOST_PLUGINS) {
        trail->plugins[trail->plugin_count++] = plugin;
    } else {
        trail->repeatable = false;
    }
}

#endif

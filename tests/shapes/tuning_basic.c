/* The shapes in C that the rule was tuned on. */
#include "shapes.h"

#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <uthash.h>

enum { BLOCK = 16 << 10 };

struct node {
    TAILQ_ENTRY(node) link;
    char bytes[BLOCK];
};

TAILQ_HEAD(list, node);
#define LIST(name) static struct list name = TAILQ_HEAD_INITIALIZER(name)

static void *volatile sink;

static int pick(int count) {
    return (int)(shapes_random() * count);
}

static int all_blocks(void) {
    return (int)(shapes_growth() / BLOCK);
}

/* Returns how many blocks are due in one tick, if the growth is spread over this share of the run.
 */
static int due(double share) {
    return (int)(all_blocks() / (share * SHAPES_TICKS) + shapes_random());
}

static void append(struct list *list, struct node *node) {
    TAILQ_INSERT_TAIL(list, node, link);
}

static void drop(struct list *list, int count) {
    for (struct node *node; count-- > 0 && (node = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, node, link);
        free(node);
    }
}

SHAPE void grows_steadily(void) {
    for (int i = due(1); i > 0; i--) {
        sink = malloc(BLOCK);
    }
}

SHAPE void grows_in_bursts(int tick) {
    static int period = 1, phase;
    if (tick == 0) {
        period = SHAPES_TICKS / (6 + pick(6));
        phase = pick(period);
    }
    for (int i = tick % period == phase ? all_blocks() / 6 : 0; i > 0; i--) {
        sink = malloc(BLOCK);
    }
}

SHAPE void grows_in_the_last_tenth(int tick) {
    int leaked = tick >= SHAPES_TICKS * 9 / 10 ? due(0.1) : 0;
    for (int i = 0; i < 20 + leaked; i++) {
        sink = malloc(BLOCK);
        free(i < 20 ? sink : NULL);
    }
}

SHAPE void grows_as_a_backlog(void) {
    LIST(queue);
    for (int i = 4 + due(1); i > 0; i--) {
        append(&queue, malloc(sizeof(struct node)));
    }
    drop(&queue, 4);
}

SHAPE void grows_beside_a_table(int tick) {
    for (int i = tick == 0 ? 10 * all_blocks() : due(1); i > 0; i--) {
        sink = malloc(BLOCK);
    }
}

SHAPE void grows_beneath_batches(int tick) {
    LIST(batch);
    static int period = 1;
    period = tick == 0 ? SHAPES_TICKS / (8 + pick(20)) : period;
    drop(&batch, tick % period == 0 ? 1 << 30 : 0);
    int passing = all_blocks() / period;
    for (int i = passing + due(1); i > 0; i--) {
        struct node *node = malloc(sizeof *node);
        sink = node;
        if (i <= passing) {
            append(&batch, node);
        }
    }
}

LIST(kept_until_shutdown);

SHAPE void grows_until_shutdown(void) {
    for (int i = due(1); i > 0; i--) {
        append(&kept_until_shutdown, malloc(sizeof(struct node)));
    }
}

SHAPE void flat_table(int tick) {
    for (int i = tick < 40 ? due(0.02) : 0; i > 0; i--) {
        sink = malloc(BLOCK);
    }
}

struct entry {
    int key;
    UT_hash_handle hh;
    char bytes[BLOCK];
};

/* The least recently used entry goes. Some keys are far more popular than others. */
SHAPE void flat_lru_cache(int tick) {
    static struct entry *cache;
    for (int i = tick == 0 ? 4 * all_blocks() : 10; i > 0; i--) {
        int key = (int)(pow(shapes_random(), 2) * 4 * all_blocks());
        struct entry *entry;
        HASH_FIND_INT(cache, &key, entry);
        if (entry) {
            HASH_DEL(cache, entry);
        } else {
            entry = malloc(sizeof *entry);
            entry->key = key;
        }
        HASH_ADD_INT(cache, key, entry);
        if ((int)HASH_COUNT(cache) > all_blocks()) {
            entry = cache;
            HASH_DEL(cache, entry);
            free(entry);
        }
    }
}

/* It is replaced about once in the whole run, so its blocks were born all through it. */
SHAPE void flat_slow_random_cache(int tick) {
    static void *slots[(80 << 20) / BLOCK];
    for (int i = tick == 0 ? all_blocks() : due(1); i > 0; i--) {
        void **slot = &slots[tick == 0 ? i - 1 : pick(all_blocks())];
        free(*slot);
        *slot = malloc(BLOCK);
    }
}

SHAPE void flat_batches(int tick) {
    LIST(batch);
    static int period = 1;
    period = tick == 0 ? SHAPES_TICKS / 30 + pick(SHAPES_TICKS / 4) : period;
    drop(&batch, tick % period == 0 ? 1 << 30 : 0);
    for (int i = due((double)period / SHAPES_TICKS); i > 0; i--) {
        append(&batch, malloc(sizeof(struct node)));
    }
}

SHAPE void flat_after_one_late_step(int tick) {
    static int when;
    when = tick == 0 ? SHAPES_TICKS / 2 + pick(SHAPES_TICKS / 2) : when;
    for (int i = tick == when ? all_blocks() : 0; i > 0; i--) {
        sink = malloc(BLOCK);
    }
}

SHAPE void flat_after_growth_stopped(int tick) {
    static int end;
    end = tick == 0 ? SHAPES_TICKS * 3 / 10 + pick(SHAPES_TICKS * 3 / 10) : end;
    for (int i = tick < end ? due(0.4) : 0; i > 0; i--) {
        sink = malloc(BLOCK);
    }
}

/* Each slot is filled when it is first asked for, so the table nears its size ever more slowly. */
SHAPE void flat_lazy_table(void) {
    static void *slots[(80 << 20) / BLOCK];
    for (int i = due(0.12); i > 0; i--) {
        void **slot = &slots[pick(all_blocks())];
        *slot = *slot ? *slot : malloc(BLOCK);
    }
}

void shapes_tick(int tick) {
    grows_steadily();
    grows_in_bursts(tick);
    grows_in_the_last_tenth(tick);
    grows_as_a_backlog();
    grows_beside_a_table(tick);
    grows_beneath_batches(tick);
    grows_until_shutdown();
    flat_table(tick);
    flat_lru_cache(tick);
    flat_slow_random_cache(tick);
    flat_batches(tick);
    flat_after_one_late_step(tick);
    flat_after_growth_stopped(tick);
    flat_lazy_table();
}

void shapes_shut_down(void) {
    drop(&kept_until_shutdown, 1 << 30);
}

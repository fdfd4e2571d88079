/* Shapes in C that were written without sight of the rule. */
#include "shapes.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <uthash.h>

struct buffer {
    STAILQ_ENTRY(buffer) link;
    size_t size;
    int tick;
};

STAILQ_HEAD(buffers, buffer);
#define BUFFERS(name) static struct buffers name = STAILQ_HEAD_INITIALIZER(name)

BUFFERS(spare_buffers);
BUFFERS(memtable);
static char *received;
static void *volatile sink;

static double between(double low, double high) {
    return low + (high - low) * shapes_random();
}

static int dither(double mean) {
    return (int)(mean + shapes_random());
}

/* Returns how many blocks of this size make up the growth. */
static double blocks(double size) {
    return (double)shapes_growth() / size;
}

static void release_first(struct buffers *list) {
    struct buffer *first = STAILQ_FIRST(list);
    STAILQ_REMOVE_HEAD(list, link);
    free(first);
}

static void release_all(struct buffers *list) {
    while (!STAILQ_EMPTY(list)) {
        release_first(list);
    }
}

/* A repeated header replaces the first copy without freeing it. */
SHAPE void grows_by_overwritten_headers(int tick) {
    static char text[800];
    static double repeats;
    if (tick == 0) {
        memset(text, 'h', sizeof text - 1);
        repeats = between(0.6, 0.9);
    }
    for (int i = dither(between(0, 2.5) * blocks(400) / repeats / SHAPES_TICKS); i > 0; i--) {
        sink = strndup(text, (size_t)between(20, 780));
        if (shapes_random() >= repeats) {
            free(sink);
        }
    }
}

/* A decoder recycles a ring of large frames, and each seek loses one. */
SHAPE void grows_by_frames_lost_on_seeks(int tick) {
    static void *ring[12];
    static size_t size;
    static double next_seek;
    if (tick == 0) {
        size = (size_t)(between(1, 3) * MIB);
    }
    if (tick >= next_seek) {
        next_seek += between(0.3, 1.7) * SHAPES_TICKS / (2 * blocks((double)size));
    } else {
        free(ring[tick % 12]);
    }
    sink = ring[tick % 12] = malloc(size);
}

/* A datagram that lost a fragment has no timeout, and the loss comes in spells. */
SHAPE void grows_by_incomplete_datagrams(int tick) {
    static struct datagram {
        int id;
        UT_hash_handle hh;
        char bytes[9000];
    } * table;
    static int next_id, checked, period = 1;
    if (tick == 0) {
        period = (int)between(60, 200);
    }
    double loss = tick % period < period / 4 ? 0.5 : 0.04;
    for (int end = next_id - 200; checked < end; checked++) {
        struct datagram *found;
        HASH_FIND_INT(table, &checked, found);
        if (found && shapes_random() >= loss) {
            HASH_DEL(table, found);
            free(found);
        }
    }
    for (int i = dither(9 * blocks(9000) / SHAPES_TICKS); i > 0; i--) {
        struct datagram *added = malloc(sizeof *added);
        added->id = next_id++;
        HASH_ADD_INT(table, id, added);
    }
}

/* The parser moves its offset on but never discards what it has read. */
SHAPE void grows_as_an_uncompacted_receive_buffer(int tick) {
    static double factor, used, capacity;
    if (tick == 0) {
        factor = between(1.06, 1.25);
    }
    used += between(0, 3) * blocks(SHAPES_TICKS);
    if (used > capacity) {
        capacity = used * factor + 1;
        char *moved = realloc(received, (size_t)capacity);
        if (!moved) {
            abort();
        }
        received = moved;
    }
}

/* Once compression is switched on, no stream releases its window. */
SHAPE void grows_after_compression_is_enabled(int tick) {
    static int enabled;
    if (tick == 0) {
        enabled = (int)(between(0.4, 0.75) * SHAPES_TICKS);
    }
    double rate = 1.6 * blocks(256 * KIB) / (SHAPES_TICKS - enabled);
    for (int i = tick < enabled ? 0 : dither(rate * between(0, 2)); i > 0; i--) {
        sink = malloc(256 * KIB);
    }
}

/* The pool tries just one buffer for a fit, and keeps every buffer it has made. */
SHAPE void grows_as_a_pool_that_misses(int tick) {
    static double typical;
    if (tick == 0) {
        typical = between(30, 120) * KIB;
    }
    for (int i = dither(2.2 * blocks(typical) / SHAPES_TICKS); i > 0; i--) {
        size_t size = (size_t)(typical * between(0.1, 1.9));
        struct buffer *oldest = STAILQ_FIRST(&spare_buffers);
        if (oldest) {
            STAILQ_REMOVE_HEAD(&spare_buffers, link);
            STAILQ_INSERT_TAIL(&spare_buffers, oldest, link);
        }
        if (!oldest || oldest->size < size || oldest->size > 2 * size) {
            struct buffer *added = malloc(sizeof *added + size);
            added->size = size;
            STAILQ_INSERT_TAIL(&spare_buffers, added, link);
        }
    }
}

static int compare_ints(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

/* Each packet opens or closes the flow of one port out of a fixed range. */
SHAPE void flat_tree_of_open_flows(int tick) {
    static void *root;
    static double size;
    if (tick == 0) {
        size = between(16, 64) * KIB;
    }
    for (int i = dither(blocks(size) / 100); i > 0; i--) {
        int port = (int)between(0, 2 * blocks(size));
        int **found = tfind(&port, &root, compare_ints);
        if (found) {
            int *flow = *found;
            tdelete(&port, &root, compare_ints);
            free(flow);
        } else {
            int *flow = malloc((size_t)size);
            *flow = port;
            sink = flow;
            tsearch(flow, &root, compare_ints);
        }
    }
}

/* Each connection's buffer stays at the size of its largest message, which has a limit. */
SHAPE void flat_buffers_that_never_shrink(int tick) {
    static struct {
        void *bytes;
        size_t size;
    } connections[96];
    static double rate;
    if (tick == 0) {
        rate = between(3, 8);
    }
    for (int i = dither(rate); i > 0; i--) {
        int index = (int)between(0, 96);
        size_t size = (size_t)(blocks(96) * fmin(1, pow(2, between(-8, 1.5))));
        if (size > connections[index].size) {
            free(connections[index].bytes);
            connections[index].bytes = malloc(size);
            connections[index].size = size;
        }
    }
}

/* A full memtable is written out a little at a time while the next one fills. */
SHAPE void flat_memtable_with_slow_flushes(int tick) {
    BUFFERS(flushing);
    static double rate;
    static size_t filled;
    if (tick == 0) {
        rate = between(5, 14) * blocks(64 * KIB) / SHAPES_TICKS;
    }
    for (int i = dither(rate * between(0, 2)); i > 0; i--) {
        struct buffer *block = malloc(64 * KIB);
        STAILQ_INSERT_TAIL(&memtable, block, link);
        filled += 64 * KIB;
    }
    if (filled >= shapes_growth()) {
        STAILQ_CONCAT(&flushing, &memtable);
        filled = 0;
    }
    for (int i = dither(4 * rate); i > 0 && !STAILQ_EMPTY(&flushing); i--) {
        release_first(&flushing);
    }
}

/* This keeps the latest part of a video stream whose bit rate changes from scene to scene. */
SHAPE void flat_rewind_buffer(int tick) {
    BUFFERS(packets);
    static int window;
    static double scene = 1;
    if (tick == 0) {
        window = (int)between(100, 300);
    }
    if (shapes_random() < 0.08) {
        scene = between(0.5, 1.5);
    }
    size_t size = (size_t)(scene * blocks(window) * (tick % 24 == 0 ? 10 : 0.6));
    struct buffer *packet = malloc(sizeof *packet + size);
    packet->tick = tick;
    STAILQ_INSERT_TAIL(&packets, packet, link);
    if (STAILQ_FIRST(&packets)->tick <= tick - window) {
        release_first(&packets);
    }
}

/* Every client reconnects at the start, and the surplus is reaped slowly. */
SHAPE void flat_after_a_reconnection_storm(int tick) {
    BUFFERS(clients);
    static int count, storm;
    if (tick == 0) {
        storm = (int)between(100, 400);
    }
    double usual = blocks(96 * KIB) / 2;
    double wanted = usual * (tick < storm ? 4.0 * tick / storm : 1 + 3 * exp((storm - tick) / 2e2));
    for (; count < wanted + 2; count++) {
        struct buffer *client = malloc(96 * KIB);
        STAILQ_INSERT_TAIL(&clients, client, link);
    }
    for (; count > wanted + between(0, 2) && !STAILQ_EMPTY(&clients); count--) {
        release_first(&clients);
    }
}

/* Each query builds up an arena, which is dropped when the query ends. */
SHAPE void flat_arenas_of_running_queries(int tick) {
    static struct {
        struct buffers arena;
        int end;
    } workers[6];
    for (int i = 0; i < 6; i++) {
        if (tick == 0) {
            STAILQ_INIT(&workers[i].arena);
        }
        if (tick >= workers[i].end) {
            release_all(&workers[i].arena);
            workers[i].end = tick + (int)pow(200, shapes_random());
        }
        struct buffer *chunk = malloc((size_t)(blocks(300) * between(0.5, 1.5)));
        STAILQ_INSERT_TAIL(&workers[i].arena, chunk, link);
    }
}

void shapes_tick(int tick) {
    grows_by_overwritten_headers(tick);
    grows_by_frames_lost_on_seeks(tick);
    grows_by_incomplete_datagrams(tick);
    grows_as_an_uncompacted_receive_buffer(tick);
    grows_after_compression_is_enabled(tick);
    grows_as_a_pool_that_misses(tick);
    flat_tree_of_open_flows(tick);
    flat_buffers_that_never_shrink(tick);
    flat_memtable_with_slow_flushes(tick);
    flat_rewind_buffer(tick);
    flat_after_a_reconnection_storm(tick);
    flat_arenas_of_running_queries(tick);
}

void shapes_shut_down(void) {
    release_all(&spare_buffers);
    release_all(&memtable);
    free(received);
}

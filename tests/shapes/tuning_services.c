/* The shapes in C that are modelled on services. The rule was tuned on them too. */
#include "shapes.h"

#include <math.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <uthash.h>

struct buffer {
    STAILQ_ENTRY(buffer) next;
    size_t size;
};

STAILQ_HEAD(buffers, buffer);

static void *volatile sink;

static double between(double low, double high) {
    return low + (high - low) * shapes_random();
}

/* Every order of magnitude in the range is as likely as any other. */
static size_t any_size(double low, double high) {
    return (size_t)(low * pow(high / low, shapes_random()));
}

static double growths(double count) {
    return count * (double)shapes_growth();
}

/* Returns the bytes a tick that add up to this many growths over the run. */
static double pace(double count) {
    return growths(count) / SHAPES_TICKS;
}

static void push(struct buffers *list, struct buffer *buffer, size_t size) {
    buffer->size = size;
    STAILQ_INSERT_TAIL(list, buffer, next);
}

/* Frees the oldest buffer, and returns its size. */
static double release(struct buffers *list) {
    struct buffer *buffer = STAILQ_FIRST(list);
    if (!buffer) {
        abort();
    }
    double size = (double)buffer->size;
    STAILQ_REMOVE_HEAD(list, next);
    free(buffer);
    return size;
}

/* A request that fails loses its body, and failures come in spells. */
SHAPE void grows_on_an_error_path(int tick) {
    static void *in_flight[128];
    static int spell_start, spell_end;
    static double rate, owed, unpaid;
    if (tick == 0) {
        rate = pace(between(1.5, 2.2));
    }
    unpaid += rate;
    if (tick >= spell_end) {
        spell_start = tick + (int)between(10, 130);
        spell_end = spell_start + (int)between(10, 40);
    }
    if (tick >= spell_start) {
        owed += unpaid / (spell_end - tick);
        unpaid -= unpaid / (spell_end - tick);
    }
    for (int i = 0; i < 8 || owed > 0; i++) {
        void **request = &in_flight[(int)between(0, 128)];
        size_t size = any_size(2e3, 4e5);
        sink = malloc(size);
        if (owed > 0) {
            owed -= (double)size;
        } else {
            free(*request);
            *request = sink;
        }
    }
}

/* Each reload frees the old index, but not the old rules. */
SHAPE void grows_with_each_reload(int tick) {
    static void *indexes;
    static int interval, next;
    if (tick == 0) {
        interval = (int)between(50, 130);
    }
    if (tick < next) {
        return;
    }
    next = tick + (int)(interval * between(0.4, 1.6));
    free(indexes);
    for (int part = 0; part < 2; part++) {
        sink = malloc((size_t)(pace(1.5) * (next - tick)));
        if (part == 0) {
            indexes = sink;
        }
    }
}

static int compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Messages are remembered to spot duplicates, and never forgotten. */
SHAPE void grows_in_a_tree_of_seen_ids(int tick) {
    static void *seen;
    static uint64_t last;
    static double owed;
    static size_t size;
    if (tick == 0) {
        size = any_size(700, 2000);
    }
    owed += pace(1.2) * between(0, 2);
    while (owed > 0) {
        uint64_t *id = malloc(size);
        sink = id;
        *id = ++last;
        sink = tsearch(id, &seen, compare_ids);
        owed -= (double)size;
    }
}

SHAPE void grows_as_an_array_extended_by_a_fixed_step(int tick) {
    static char *rows;
    static size_t used, capacity, step = 1;
    if (tick == 0) {
        step = any_size(64e3, 2e6);
    }
    used += (size_t)(pace(1.4) * between(0, 2));
    if (used > capacity) {
        capacity = (used / step + 1) * step;
        char *longer = realloc(rows, capacity);
        if (!longer) {
            abort();
        }
        sink = rows = longer;
    }
}

struct connection {
    int id;
    UT_hash_handle hh;
    char window[48 << 10];
};

/* Open connections follow a daily load, and those that the peer resets stay in the table. */
SHAPE void grows_by_half_closed_connections(int tick) {
    static struct connection *table;
    static int oldest, newest;
    static double days, phase, usual, owed;
    if (tick == 0) {
        days = between(5, 14);
        phase = between(0, 2 * M_PI);
        usual = growths(between(0.3, 0.7)) / sizeof *table;
    }
    double load = 1 + 0.7 * sin(phase + 2 * M_PI * days * tick / SHAPES_TICKS);
    owed += pace(2.2) * load / sizeof *table;
    for (int i = 0; i < 6 || newest - oldest < usual * load; i++) {
        struct connection *connection = malloc(sizeof *connection);
        connection->id = newest++;
        HASH_ADD_INT(table, id, connection);
    }
    for (; newest - oldest > usual * load; oldest++) {
        struct connection *connection;
        HASH_FIND_INT(table, &oldest, connection);
        if (owed >= 1) {
            owed--;
        } else if (connection) {
            HASH_DEL(table, connection);
            free(connection);
        }
    }
}

/* Each trim drops the oldest entries, but fewer than came since the last, so none stays forever. */
SHAPE void grows_despite_regular_trims(int tick) {
    static struct buffers entries = STAILQ_HEAD_INITIALIZER(entries);
    static double share, owed, excess;
    static int period = 1;
    if (tick == 0) {
        share = between(0.5, 0.8);
        period = (int)between(60, 180);
    }
    owed += pace(1.7) / (1 - share);
    while (owed > 0) {
        size_t size = any_size(3e4, 3e5);
        push(&entries, malloc(size), size);
        owed -= (double)size;
        excess += share * (double)size;
    }
    while (tick % period == period - 1 && excess > 0) {
        excess -= release(&entries);
    }
}

/* The pool keeps every buffer that a peak of demand called for, up to its limit. */
SHAPE void flat_pool_at_its_high_water_mark(int tick) {
    static struct buffers pool = STAILQ_HEAD_INITIALIZER(pool);
    static double held, ramp;
    static size_t size;
    if (tick == 0) {
        size = any_size(32e3, 1e6);
        ramp = between(200, 600);
    }
    double demand = growths(1.5) * fmin(1, 3 * pow(shapes_random(), 30) * fmin(1, tick / ramp / 2));
    while (held < demand) {
        push(&pool, malloc(size), size);
        held += (double)size;
    }
}

/* Messages get larger all through the run, but the log has a budget in bytes. */
SHAPE void flat_log_with_a_byte_budget(int tick) {
    static struct buffers messages = STAILQ_HEAD_INITIALIZER(messages);
    static double held, owed, rate;
    if (tick == 0) {
        rate = pace(between(2.5, 8));
    }
    owed += rate;
    while (owed > 0) {
        size_t size = any_size(100, 3e4 + 200.0 * tick);
        push(&messages, malloc(size), size);
        owed -= (double)size;
        held += (double)size;
    }
    while (held > growths(1)) {
        held -= release(&messages);
    }
}

/* Reaching the high mark evicts down to the low one. */
SHAPE void flat_cache_between_two_marks(int tick) {
    static struct buffers cache = STAILQ_HEAD_INITIALIZER(cache);
    static double held, owed, low, rate;
    if (tick == 0) {
        low = growths(between(0.9, 1.2));
        rate = pace(between(5, 9));
    }
    owed += rate * between(0, 2);
    while (owed > 0) {
        size_t size = any_size(1e4, 5e5);
        push(&cache, malloc(size), size);
        owed -= (double)size;
        held += (double)size;
    }
    if (held > growths(1.6)) {
        while (held > low) {
            held -= release(&cache);
        }
    }
}

/* A worker's buffer fits the largest request it has seen, until the worker is recycled. */
SHAPE void flat_scratch_buffers_of_recycled_workers(int tick) {
    static struct {
        void *bytes;
        size_t size;
        int retires;
    } workers[48];
    static double life;
    if (tick == 0) {
        life = between(150, 400);
    }
    for (int i = 0; i < 8; i++) {
        int id = (int)between(0, 48);
        if (tick >= workers[id].retires) {
            free(workers[id].bytes);
            workers[id].bytes = NULL;
            workers[id].size = 0;
            workers[id].retires = tick + (int)(life * between(0.5, 1.5));
        }
        size_t size = any_size(1e3, growths(0.05));
        if (size > workers[id].size) {
            free(workers[id].bytes);
            workers[id].bytes = malloc(size);
            workers[id].size = size;
        }
    }
}

/* Writes pile up during one long outage, and are all sent once it is over. */
SHAPE void flat_spool_after_an_outage(int tick) {
    static struct buffers spool = STAILQ_HEAD_INITIALIZER(spool);
    static double held, owed, start, end;
    if (tick == 0) {
        start = between(300, 800);
        end = between(1100, 1400);
    }
    owed += pace(4);
    while (owed > 0) {
        size_t size = any_size(2e4, 2e5);
        push(&spool, malloc(size), size);
        owed -= (double)size;
        held += (double)size;
    }
    double sendable = tick >= start && tick < end ? 0 : pace(24);
    while (sendable > 0 && held > growths(0.1)) {
        double size = release(&spool);
        held -= size;
        sendable -= size;
    }
}

/* A few jobs run at a time, and each holds one block of megabytes. */
SHAPE void flat_few_large_jobs(int tick) {
    static void *frames[6];
    static int ends[6];
    static double length;
    if (tick == 0) {
        length = between(30, 150);
    }
    for (int i = 0; i < 6; i++) {
        if (tick >= ends[i]) {
            free(frames[i]);
            frames[i] = shapes_random() < 0.75 ? malloc(any_size(2e6, growths(0.5))) : NULL;
            ends[i] = tick + (int)(length * between(0.1, 1.9));
        }
    }
}

void shapes_tick(int tick) {
    grows_on_an_error_path(tick);
    grows_with_each_reload(tick);
    grows_in_a_tree_of_seen_ids(tick);
    grows_as_an_array_extended_by_a_fixed_step(tick);
    grows_by_half_closed_connections(tick);
    grows_despite_regular_trims(tick);
    flat_pool_at_its_high_water_mark(tick);
    flat_log_with_a_byte_budget(tick);
    flat_cache_between_two_marks(tick);
    flat_scratch_buffers_of_recycled_workers(tick);
    flat_spool_after_an_outage(tick);
    flat_few_large_jobs(tick);
}

void shapes_shut_down(void) {
}

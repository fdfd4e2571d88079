#include "cpu/balance.h"

#include <math.h>

/* Scrapers multiply the count of samples by the period, so a measured row has a count too. */
static void add_measured(struct time_tally *tally, const char *thread, uint64_t marker,
                         double amount, double period) {
    if (amount >= 1) {
        size_t index = time_tally_row_of_marker(tally, (struct tally_labels){thread}, marker);
        tally->rows.items[index].samples += llround(amount / period);
        tally->rows.items[index].amount += amount;
    }
}

struct balance_rest balance_add_rest(struct time_tally *tally, double total, double kernel,
                                     double period) {
    double rest = fmax(total - time_tally_total(tally), 0);
    kernel = fmin(kernel, rest);
    add_measured(tally, EMPTY_STRING, FRAME_KERNEL, kernel, period);
    add_measured(tally, EMPTY_STRING, FRAME_UNSAMPLED, rest - kernel, period);
    return (struct balance_rest){rest - kernel, kernel, total};
}

void balance_scale(struct time_tally *tally, double total) {
    double factor = total / time_tally_total(tally);
    FOR_EACH (row, tally->rows) {
        row->amount *= factor;
    }
}

static size_t pool_of(struct time_tally *tally, const struct tally_row *row) {
    const struct tally_pool *pool = time_tally_pool(tally, row->labels.thread);
    return (size_t)(pool - tally->pools.items);
}

/* An amount or a factor for each of the two places where a stop can find a thread. */
struct by_mode {
    double user, kernel;
};

/* What the stops have found for the threads of one name, and what makes that fit their CPU time. */
struct stopped {
    struct by_mode found, factors;
};

static double *mode_of(struct by_mode *values, const struct tally_row *row) {
    return row->frames[0] == FRAME_KERNEL ? &values->kernel : &values->user;
}

static double excess_of(struct by_mode found, struct cpu_times used) {
    return fmax(found.user + found.kernel - (double)cpu_times_sum(used), 0);
}

/* The looks measure next to nothing for short threads, so the stops may rightly say more. Returns
 * the share of that excess for which the total has room. */
static double share_with_room(const struct time_tally *tally, const struct stopped *pools,
                              double total) {
    double excess = 0;
    for (size_t i = 0; i < tally->pools.count; i++) {
        excess += excess_of(pools[i].found, tally->pools.items[i].used);
        total -= (double)cpu_times_sum(tally->pools.items[i].used);
    }
    return total <= 0 ? 0 : total < excess ? total / excess : 1;
}

/* A thread that has just been woken seems to be in the kernel until it gets a CPU. */
static struct by_mode factors_for(struct by_mode found, struct cpu_times used, double share) {
    double sum = found.user + found.kernel;
    double total = (double)cpu_times_sum(used) + share * excess_of(found, used);
    double kernel = sum > 0 ? fmin(total * found.kernel / sum, total - (double)used.user) : 0;
    return (struct by_mode){found.user > 0 ? (total - kernel) / found.user : 0,
                            found.kernel > 0 ? kernel / found.kernel : 0};
}

void balance_stops(struct time_tally *tally, double total) {
    struct stopped *pools = NEW(struct stopped, tally->pools.count + tally->rows.count);
    FOR_EACH (row, tally->rows) {
        *mode_of(&pools[pool_of(tally, row)].found, row) += row->amount;
    }
    double share = share_with_room(tally, pools, total);
    for (size_t i = 0; i < tally->pools.count; i++) {
        pools[i].factors = factors_for(pools[i].found, tally->pools.items[i].used, share);
    }
    FOR_EACH (row, tally->rows) {
        row->amount *= *mode_of(&pools[pool_of(tally, row)].factors, row);
    }
    free(pools);
}

struct share {
    double sampled, waiting;
    double running_factor, waiting_factor;
};

/* The looks say how long the threads of one name ran, and their samples say where. But they cannot
 * have run for less than their CPU time, which the looks may miss if it comes in short bursts. No
 * sample stands for the time after a thread's last one, or for a thread that has none. */
static struct share divide(struct time_tally *tally, const struct tally_pool *pool,
                           struct share share, bool has_kernel_samples, double period,
                           struct balance_rest *rest) {
    double used = (double)cpu_times_sum(pool->used);
    double kernel_share = has_kernel_samples || used == 0 ? 0 : (double)pool->used.kernel / used;
    double running = fmax(pool->running, share.sampled + kernel_share * used);
    double user = running * (1 - kernel_share);
    double explained = fmax(pool->before_samples * (1 - kernel_share), share.sampled);
    double with_stacks = share.sampled > 0 ? fmin(explained, user) : 0;
    add_measured(tally, pool->thread, FRAME_KERNEL, running - user, period);
    add_measured(tally, pool->thread, FRAME_UNSAMPLED, user - with_stacks, period);
    rest->unsampled += user - with_stacks;
    rest->kernel += running - user;
    rest->total += running;
    share.running_factor = share.sampled > 0 ? with_stacks / share.sampled : 0;
    share.waiting_factor =
        share.waiting > 0 ? fmax(1 - (running - pool->running) / share.waiting, 0) : 0;
    return share;
}

struct balance_rest balance_wall(struct time_tally *tally, bool has_kernel_samples, double period) {
    struct balance_rest rest = {0};
    size_t row_count = tally->rows.count;
    struct share *shares = NEW(struct share, tally->pools.count + row_count);
    FOR_EACH (row, tally->rows) {
        struct share *share = &shares[pool_of(tally, row)];
        *(row->labels.state == STATE_RUNNING ? &share->sampled : &share->waiting) += row->amount;
    }
    for (size_t i = 0; i < tally->pools.count; i++) {
        shares[i] =
            divide(tally, &tally->pools.items[i], shares[i], has_kernel_samples, period, &rest);
    }
    for (size_t i = 0; i < row_count; i++) {
        struct tally_row *row = &tally->rows.items[i];
        const struct share *share = &shares[pool_of(tally, row)];
        row->amount *=
            row->labels.state == STATE_RUNNING ? share->running_factor : share->waiting_factor;
    }
    free(shares);
    return rest;
}

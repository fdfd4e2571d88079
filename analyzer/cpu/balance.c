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

double balance_add_rest(struct time_tally *tally, double total, double kernel, double period) {
    double rest = fmax(total - time_tally_total(tally), 0);
    kernel = fmin(kernel, rest);
    add_measured(tally, EMPTY_STRING, FRAME_KERNEL, kernel, period);
    add_measured(tally, EMPTY_STRING, FRAME_UNSAMPLED, rest - kernel, period);
    return rest - kernel;
}

void balance_scale(struct time_tally *tally, double total, double most_in_kernel) {
    double sum = time_tally_total(tally);
    double in_kernel = 0;
    FOR_EACH (row, tally->rows) {
        in_kernel += row->frames[0] == FRAME_KERNEL ? row->amount : 0;
    }
    double kernel_total = sum > 0 ? fmin(total * in_kernel / sum, most_in_kernel) : 0;
    FOR_EACH (row, tally->rows) {
        if (row->amount > 0) {
            row->amount *= row->frames[0] == FRAME_KERNEL
                               ? kernel_total / in_kernel
                               : (total - kernel_total) / (sum - in_kernel);
        }
    }
}

struct share {
    double sampled, waiting;
    double running_factor, waiting_factor;
};

static struct share *share_of(struct time_tally *tally, struct share *shares,
                              const struct tally_row *row) {
    return &shares[time_tally_pool(tally, row->labels.thread) - tally->pools.items];
}

/* The looks say how long the threads of one name ran, and their samples say where. But they cannot
 * have run for less than their CPU time, which the looks may miss if it comes in short bursts. */
static struct share divide(struct time_tally *tally, const struct tally_pool *pool,
                           struct share share, bool has_kernel_samples, double period) {
    double used = (double)(pool->used.user + pool->used.kernel);
    double kernel_share = has_kernel_samples || used == 0 ? 0 : (double)pool->used.kernel / used;
    double running = fmax(pool->running, share.sampled + kernel_share * used);
    double user = running * (1 - kernel_share);
    add_measured(tally, pool->thread, FRAME_KERNEL, running - user, period);
    add_measured(tally, pool->thread, FRAME_UNSAMPLED, share.sampled > 0 ? 0 : user, period);
    share.running_factor = share.sampled > 0 ? user / share.sampled : 0;
    share.waiting_factor =
        share.waiting > 0 ? fmax(1 - (running - pool->running) / share.waiting, 0) : 0;
    return share;
}

void balance_wall(struct time_tally *tally, bool has_kernel_samples, double period) {
    size_t row_count = tally->rows.count;
    struct share *shares = NEW(struct share, tally->pools.count + row_count);
    FOR_EACH (row, tally->rows) {
        struct share *share = share_of(tally, shares, row);
        *(row->labels.state == STATE_RUNNING ? &share->sampled : &share->waiting) += row->amount;
    }
    for (size_t i = 0; i < tally->pools.count; i++) {
        shares[i] = divide(tally, &tally->pools.items[i], shares[i], has_kernel_samples, period);
    }
    for (size_t i = 0; i < row_count; i++) {
        struct tally_row *row = &tally->rows.items[i];
        const struct share *share = share_of(tally, shares, row);
        row->amount *=
            row->labels.state == STATE_RUNNING ? share->running_factor : share->waiting_factor;
    }
    free(shares);
}

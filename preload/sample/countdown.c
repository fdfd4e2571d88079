#include "sample/countdown.h"

#include "base/hash.h"
#include "sample/process.h"
#include "sample/weight.h"

/* A thread checks whether a pause has ended each time it has allocated this many bytes. */
#define PAUSED_GAP ((uint64_t)64 << 10)

THREAD_LOCAL uint64_t countdown_bytes;

static THREAD_LOCAL struct {
    uint64_t random;
    uint32_t generation; /* of the process that seeded `random` */
    uint32_t gap_rate;   /* what the running gap was drawn with; 0 if it was not drawn */
} thread;

void countdown_set_rate(uint32_t rate) {
    process_set_rate(rate);
    countdown_reset();
}

void countdown_reset(void) {
    thread.gap_rate = 0;
    countdown_bytes = 0;
}

void countdown_pause(void) {
    thread.gap_rate = 0;
    countdown_bytes = PAUSED_GAP;
}

uint64_t countdown_random(void) {
    return hash_next_random(&thread.random);
}

static uint64_t draw_gap(uint32_t rate) {
    return rate == 1 ? 0 : weight_draw_gap(rate, countdown_random());
}

static NOINLINE uint32_t draw_next_gap(uint32_t rate, uint64_t size) {
    if (UNLIKELY(rate == 0)) {
        countdown_pause();
        return 0;
    }
    uint32_t generation = process_generation();
    if (UNLIKELY(thread.generation != generation)) {
        thread.generation = generation;
        thread.random = process_next_seed();
    }
    /* A sample is weighed by the rate that picked it, even if the rate has changed since. */
    uint32_t sampled_at = thread.gap_rate;
    thread.gap_rate = rate;
    if (UNLIKELY(sampled_at == 0)) {
        uint64_t first_gap = draw_gap(rate);
        if (first_gap > size) {
            countdown_bytes = first_gap - size;
            return 0;
        }
        sampled_at = rate;
    }
    countdown_bytes = draw_gap(rate);
    return sampled_at;
}

HOT_PATH uint32_t countdown_restart(uint64_t size) {
    uint32_t rate = process_rate();
    if (rate != 1 || UNLIKELY(thread.gap_rate != 1)) {
        return draw_next_gap(rate, size);
    }
    countdown_bytes = 0;
    return 1;
}

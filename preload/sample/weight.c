#include "sample/weight.h"

#include "base/compiler.h"

/* These are the number 1 in two fixed-point formats. */
#define ONE_32 (UINT64_C(1) << 32)
#define ONE_63 (UINT64_C(1) << 63)
#define LOG_OF_2 UINT64_C(2977044472) /* in units of 2^-32 */

/* Blocks of this many times the rate are missed once in 10^14. */
#define CERTAIN_SHIFT 5

/* Returns -ln(random / 2^64), in units of 2^-32. */
static uint64_t negative_logarithm(uint64_t random) {
    /* random = m * 2^(63 - zeros) with m in [1, 2), and ln m = 2 atanh((m - 1) / (m + 1)). */
    unsigned zeros = (unsigned)__builtin_clzll(random | 1);
    uint64_t m = (random | 1) << zeros >> 31;
    uint64_t z = ((m - ONE_32) << 32) / (m + ONE_32);
    uint64_t z_squared = z * z >> 32;
    uint64_t series = 0;
#pragma GCC unroll 9
    for (int odd = 17; odd > 0; odd -= 2) {
        series = ONE_32 / (uint64_t)odd + (series * z_squared >> 32);
    }
    uint64_t whole = (zeros + 1) * LOG_OF_2;
    uint64_t part = z * series >> 31;
    return whole > part ? whole - part : 0;
}

uint64_t weight_draw_gap(uint32_t rate, uint64_t random) {
    return (uint64_t)((uint128)negative_logarithm(random) * rate >> 32) + 1;
}

static uint64_t multiply(uint64_t one, uint64_t other) {
    return (uint64_t)((uint128)one * other >> 63);
}

/* Returns 1 - exp(-size/rate), in units of 2^-63: a short series for a 32nd of the exponent,
 * squared five times. */
static uint64_t probability(uint64_t size, uint32_t rate) {
    uint64_t exponent = (uint64_t)(((uint128)size << (63 - CERTAIN_SHIFT)) / rate);
    uint64_t missed = ONE_63;
#pragma GCC unroll 6
    for (unsigned term = 6; term > 0; term--) {
        missed = ONE_63 - multiply(exponent, missed) / term;
    }
    for (unsigned i = 0; i < CERTAIN_SHIFT; i++) {
        missed = multiply(missed, missed);
    }
    return ONE_63 - missed;
}

struct weight weight_of_sample(uint64_t size, uint32_t rate, uint64_t random) {
    if (rate == 1 || size == 0 || size >> CERTAIN_SHIFT >= rate) {
        return (struct weight){size, 1};
    }
    uint64_t objects = (uint64_t)(((uint128)1 << (63 + 32)) / probability(size, rate));
    /* Adding a uniform fraction before truncating rounds up just often enough. */
    return (struct weight){(uint64_t)(((uint128)objects * size + (random >> 32)) >> 32),
                           (uint32_t)((objects + (uint32_t)random) >> 32)};
}

/* The integer arithmetic of sampling, against libm. */
#include "base/hash.h"
#include "sample/weight.h"
#include "unit.h"

#include <math.h>

static const uint32_t RATES[] = {2, 100, 4096, 524288, WEIGHT_LARGEST_RATE};

TEST(gaps_are_the_inverse_of_the_exponential_distribution) {
    uint64_t random = 1;
    for (int i = 0; i < 100000; i++) {
        uint32_t rate = RATES[i % 5];
        uint64_t uniform = i < 5 ? UINT64_MAX : hash_next_random(&random) >> (i % 61) | 1;
        long double exact = -logl(uniform / 0x1p64L) * rate;
        long double gap = weight_draw_gap(rate, uniform);
        long double slack = 1e-8L * rate;
        assert_true(gap >= 1 && gap > exact - slack && gap < exact + 1 + slack);
    }
}

/* The smallest random fraction that rounds up tells what the mean is. */
static long double mean_weight(uint64_t size, uint32_t rate, int bytes) {
    struct weight least = weight_of_sample(size, rate, 0);
    uint64_t low = 0;
    uint64_t high = UINT64_C(1) << 32;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        struct weight weight = weight_of_sample(size, rate, middle << 32 | middle);
        if (bytes ? weight.bytes > least.bytes : weight.objects > least.objects) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return (bytes ? least.bytes : least.objects) + 1 - low / 0x1p32L;
}

TEST(the_mean_weight_is_one_over_the_probability) {
    for (size_t i = 0; i < COUNT_OF(RATES); i++) {
        for (uint64_t size = 1; size < UINT64_C(1) << 50; size += size / 7 + 1) {
            long double p = -expm1l(-(long double)size / RATES[i]);
            assert_true(fabsl(mean_weight(size, RATES[i], 0) * p - 1) < 1e-7L);
            assert_true(fabsl(mean_weight(size, RATES[i], 1) * p / size - 1) < 1e-7L);
        }
    }
}

TEST(at_rate_one_a_block_weighs_itself) {
    for (uint64_t size = 0; size < 100; size++) {
        assert_int_equal(weight_of_sample(size, 1, UINT64_MAX).bytes, size);
        assert_int_equal(weight_of_sample(size, 1, UINT64_MAX).objects, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_are_the_inverse_of_the_exponential_distribution),
        cmocka_unit_test(the_mean_weight_is_one_over_the_probability),
        cmocka_unit_test(at_rate_one_a_block_weighs_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

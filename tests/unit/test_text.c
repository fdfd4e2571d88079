/* Formatting, escaping and the parsing of quantities. */
#include "base/quantity.h"
#include "base/text.h"
#include "unit.h"

#include <limits.h>
#include <stdio.h>

TEST(formatting_equals_snprintfs_at_every_capacity) {
#define SAMPLE                                                                                     \
    "%s|%.3s|%.*s|%d|%ld|%04u|%lu|%02x|%zx|%%", "ab", "cdefg", 2, "hij", -12, LONG_MIN, 7U,        \
        ULONG_MAX, 10U, (size_t)0xbeef
    for (volatile size_t capacity = 1; capacity < 100; capacity++) {
        char ours[100];
        char theirs[100];
        int length = snprintf(theirs, capacity, SAMPLE);
        assert_int_equal(text_format(ours, capacity, SAMPLE), (size_t)length < capacity);
        assert_string_equal(ours, theirs);
    }
}

TEST(escaping_keeps_printable_utf8_and_nothing_else) {
    static const char *const cases[][2] = {
        {"plain <&> \xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80",
         "plain <&> \xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"},
        {"\x1b[0m\n\x7f", "\\x1b[0m\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xe9t\xe9", "\\xe9t\\xe9"},
        {"\xc0\xaf", "\\xc0\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
        {"\xf8\x90\x80\x80", "\\xf8\\x90\\x80\\x80"},
        {"\xe2\x82", "\\xe2\\x82"},
    };
    char escaped[100];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text_escape(escaped, sizeof escaped, cases[i][0]);
        assert_string_equal(escaped, cases[i][1]);
    }
    assert_int_equal(text_escape(escaped, 4, "a\xe2\x82\xac"), 1);
}

TEST(sizes_and_durations_take_their_units) {
    uint64_t value;
    assert_true(quantity_parse_size("1.5 GiB", &value) && value == 1610612736);
    assert_true(quantity_parse_size(".5k", &value) && value == 512);
    assert_true(quantity_parse_duration("1.5h", &value) && value == 5400000000000);
    assert_true(quantity_parse_duration("250ms", &value) && value == 250000000);
    assert_true(quantity_parse_duration("7", &value) && value == 7000000000);
    static const char *const bad[] = {"",        "k",         "1.",   "1kk",
                                      "-1",      "1e3",       "1,5M", "0.5",
                                      "0.0001k", "16777216T", "1 2",  "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(quantity_parse_size(bad[i], &value));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formatting_equals_snprintfs_at_every_capacity),
        cmocka_unit_test(escaping_keeps_printable_utf8_and_nothing_else),
        cmocka_unit_test(sizes_and_durations_take_their_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/quantity.h"

#include "base/clock.h"
#include "base/text.h"

struct unit {
    const char *spellings[3];
    uint64_t value;
};

static const struct unit SIZE_UNITS[] = {
    {{"", "b", "bytes"}, 1},
    {{"k", "kb", "kib"}, UINT64_C(1) << 10},
    {{"m", "mb", "mib"}, UINT64_C(1) << 20},
    {{"g", "gb", "gib"}, UINT64_C(1) << 30},
    {{"t", "tb", "tib"}, UINT64_C(1) << 40},
};

static const struct unit TIME_UNITS[] = {
    {{"ms"}, CLOCK_MILLISECOND},       {{"", "s", "sec"}, CLOCK_SECOND},
    {{"m", "min"}, 60 * CLOCK_SECOND}, {{"h", "hr"}, 3600 * CLOCK_SECOND},
    {{"d"}, 86400 * CLOCK_SECOND},
};

static const struct unit SWITCHES[] = {
    {{"1", "on"}, 1}, {{"true", "yes"}, 1}, {{"0", "off"}, 0}, {{"false", "no"}, 0}};

static const struct unit *find_unit(const char *text, const struct unit *units, size_t count) {
    for (const struct unit *unit = units; unit < units + count; unit++) {
        for (size_t i = 0; i < COUNT_OF(unit->spellings) && unit->spellings[i]; i++) {
            if (text_same_word(text, unit->spellings[i])) {
                return unit;
            }
        }
    }
    return NULL;
}

static bool parse_with_unit(const char *text, const struct unit *units, size_t count,
                            uint64_t *result) {
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint128 denominator = 1;
    if (*text != '.' && !text_read_decimal(&text, &whole)) {
        return false;
    }
    if (*text == '.') {
        const char *digit = ++text;
        if (!text_read_decimal(&text, &fraction) || text - digit > 19) {
            return false;
        }
        for (; digit < text; digit++) {
            denominator *= 10;
        }
    }
    while (*text == ' ' || *text == '\t') {
        text++;
    }
    const struct unit *unit = find_unit(text, units, count);
    if (!unit) {
        return false;
    }
    uint128 value = (uint128)whole * unit->value + (uint128)fraction * unit->value / denominator;
    /* "0.5" bytes is a forgotten unit, and rounding it to 0 would turn the setting off. */
    if (value > UINT64_MAX || (fraction != 0 && (value == 0 || unit->value == 1))) {
        return false;
    }
    *result = (uint64_t)value;
    return true;
}

bool quantity_parse_count(const char *text, uint64_t *count) {
    uint64_t value;
    if (!text_read_decimal(&text, &value) || *text) {
        return false;
    }
    *count = value;
    return true;
}

bool quantity_parse_size(const char *text, uint64_t *bytes) {
    return parse_with_unit(text, SIZE_UNITS, COUNT_OF(SIZE_UNITS), bytes);
}

bool quantity_parse_duration(const char *text, uint64_t *nanoseconds) {
    return parse_with_unit(text, TIME_UNITS, COUNT_OF(TIME_UNITS), nanoseconds);
}

bool quantity_parse_switch(const char *text, bool *on) {
    const struct unit *unit = find_unit(text, SWITCHES, COUNT_OF(SWITCHES));
    if (unit) {
        *on = unit->value != 0;
    }
    return unit != NULL;
}

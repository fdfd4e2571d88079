#include "profile/resident_facts.h"

#include "base/text.h"

/* This holds a separator and any number. */
#define NUMBER_CAPACITY 24
#define KEY_CAPACITY 40

static void add_number(struct profile_sink *sink, const char *key, uint64_t number) {
    char text[KEY_CAPACITY + NUMBER_CAPACITY];
    text_format(text, sizeof text, "#%s=%lu", key, number);
    sink->add_comment(sink, text);
}

static char *append_number(char *end, uint64_t number) {
    text_format(end, NUMBER_CAPACITY, "%lu", number);
    return end + strlen(end);
}

static void add_history(struct profile_sink *sink, const struct snapshot *snapshot) {
    static const char key[] = "#" FACT_RESIDENT_HISTORY "=";
    size_t count = snapshot->resident_count;
    char *text = ARENA_NEW(snapshot->arena, char,
                           sizeof key + count * (1 + RESIDENT_PEAK) * NUMBER_CAPACITY);
    if (!text) {
        return;
    }
    memcpy(text, key, sizeof key);
    char *end = text + strlen(text);
    for (size_t i = 0; i < count; i++) {
        const struct resident_reading *reading = &snapshot->resident[i];
        end = append_number(end, reading->time);
        for (enum resident_figure figure = 0; figure < RESIDENT_PEAK; figure++) {
            *end++ = ':';
            end =
                resident_knows(reading, figure) ? append_number(end, reading->bytes[figure]) : end;
        }
        *end++ = i + 1 < count ? ' ' : '\0';
    }
    sink->add_comment(sink, text);
}

void resident_facts_add(struct profile_sink *sink, const struct snapshot *snapshot,
                        const struct profile_facts *facts) {
    const struct resident_reading *reading = &facts->resident;
    for (enum resident_figure figure = 0; figure < RESIDENT_FIGURES; figure++) {
        /* Readers expect the total in every profile, and take 0 for unknown. */
        if (figure == RESIDENT_TOTAL || resident_knows(reading, figure)) {
            add_number(sink, RESIDENT_FACTS[figure], reading->bytes[figure]);
        }
    }
    if (reading->known != 0 && reading->time != facts->uptime / CLOCK_MILLISECOND) {
        add_number(sink, FACT_RESIDENT_TIME, reading->time);
    }
    if (snapshot->resident_count > 0) {
        add_history(sink, snapshot);
    }
}

#include "watch/lookout.h"

#include "base/clock.h"
#include "support/error.h"

/* No terminal is wider than half of this. */
#define MOST_READINGS 1024
/* Sightings are this many times as far apart as one takes, which keeps them to 0.8% of a core. */
#define TIME_FOR_EACH_SIGHTING 125

static uint64_t processor_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * CLOCK_SECOND + (uint64_t)time.tv_nsec;
}

/* The last reading always stays, but makes room for the next if it is too near the one before. */
static void add_reading(struct lookout *lookout, uint64_t now) {
    struct family_totals totals = family_add_up(lookout->family, NULL);
    lookout->first_time = lookout->first_time ? lookout->first_time : now;
    struct reading reading = {(double)(now - lookout->first_time) / CLOCK_SECOND,
                              (double)totals.resident_bytes, (double)totals.values.live_bytes};
    struct reading *readings = lookout->readings.items;
    size_t count = lookout->readings.count;
    if (count == MOST_READINGS) {
        for (count = 0; count < MOST_READINGS / 2; count++) {
            readings[count] = readings[2 * count];
        }
    }
    bool is_near = count > 2 && readings[count - 1].seconds - readings[count - 2].seconds <
                                    reading.seconds / MOST_READINGS;
    lookout->readings.count = count - is_near;
    VECTOR_PUSH(lookout->readings, reading);
}

static bool take_sighting(struct lookout *lookout) {
    /* The one before has its words among the temporary strings, so it must go first. */
    sighting_free(lookout->sighting);
    temp_release();
    if (!(lookout->sighting = sighting_take(lookout->family, lookout->model))) {
        return false;
    }
    tally_assign(&lookout->tally, &lookout->family->members, lookout->sighting);
    return true;
}

static bool read_family(struct lookout *lookout, bool with_sighting, uint64_t now) {
    struct family *family = lookout->family;
    bool is_read = family_refresh(family, with_sighting);
    lookout->has_ended = !family->supply && !family_is_alive(family);
    if (lookout->has_ended || !is_read) {
        return lookout->has_ended;
    }
    if (family->members.count == 0) {
        return FAIL("no profiled process is running");
    }
    add_reading(lookout, now);
    if (with_sighting && !take_sighting(lookout)) {
        return false;
    }
    tally_count(&lookout->tally, &family->members, lookout->sighting, now);
    return true;
}

void lookout_update(struct lookout *lookout, bool is_urgent) {
    if (lookout->has_ended) {
        return;
    }
    uint64_t now = clock_monotonic();
    uint64_t begun = processor_time();
    bool with_sighting = is_urgent || !lookout->sighting || now >= lookout->next_sighting;
    pthread_mutex_lock(&lookout->family->lock);
    bool is_read = read_family(lookout, with_sighting, now);
    pthread_mutex_unlock(&lookout->family->lock);
    snprintf(lookout->trouble, sizeof lookout->trouble, "%s",
             is_read ? "" : temp_printable(error_text()));
    if (is_read && with_sighting) {
        /* One sighting may be slow by chance, and the first reads the debug files. */
        uint64_t cost = processor_time() - begun;
        lookout->rest = TIME_FOR_EACH_SIGHTING * (cost < lookout->cost ? cost : lookout->cost);
        lookout->next_sighting = now + lookout->rest;
        lookout->cost = cost;
    }
}

void lookout_free(struct lookout *lookout) {
    sighting_free(lookout->sighting);
    tally_free(&lookout->tally);
    free(lookout->readings.items);
}

#include "watch/tally.h"

#include "base/clock.h"
#include "profile/site_list.h"

#include <math.h>

/* One second has few samples, so a rate is a mean over about this many. */
#define SMOOTHING_SECONDS 3.0

struct tallied_row {
    struct watched_site *site;  /* NULL if a filter has taken it out */
    double objects, per_second; /* as of the last count; the rate is NAN before the first */
    double age;                 /* of its process, in seconds, when it was assigned */
    struct site_values now;
    bool is_heap;
};

struct row_key {
    uint64_t pid, started;
    struct site_list_key row;
};

struct visit {
    struct tally *tally;
    const struct member *member;
    /* These are for assigning. */
    const struct tally *before;
    VECTOR(struct watched_site *) sites; /* of the rows of the member's profile, in their order */
    size_t next;
};

static struct row_key key_of(const struct member *member, const struct site_reading *site) {
    return (struct row_key){(uint64_t)member->pid, member->copy.summary.identity.started,
                            site_list_key_of(site)};
}

static void assign_row(void *context, const struct site_reading *site) {
    struct visit *visit = context;
    struct tally *tally = visit->tally;
    struct row_key key = key_of(visit->member, site);
    if (keyed_add(&tally->numbers, &key, sizeof key) < tally->rows.count) {
        return;
    }
    const struct ledger_copy *copy = &visit->member->copy;
    uint32_t old = keyed_find(&visit->before->numbers, &key, sizeof key);
    struct tallied_row row = {.per_second = NAN, .is_heap = site->kind == SITE_HEAP};
    row = old != KEYED_ABSENT ? visit->before->rows.items[old] : row;
    row.site = visit->next < visit->sites.count ? visit->sites.items[visit->next++] : NULL;
    /* A row that is new has allocated all its blocks since the sighting before. */
    uint64_t since = copy->summary.identity.clock_origin;
    since = visit->before->assigned > since ? visit->before->assigned : since;
    row.age = ((double)copy->taken - (double)since) / CLOCK_SECOND;
    VECTOR_PUSH(tally->rows, row);
}

static bool is_of_births(const struct profile *profile, const struct sample *sample) {
    bool is = false;
    for (uint32_t i = 0; i < sample->label_count; i++) {
        is |= strcmp(profile->labels.items[sample->first_label + i].key, LABELS[LABEL_BORN].type) ==
              0;
    }
    return is;
}

/* Returns the site of each sample of each of the sighting's dumps, by their positions. */
static struct watched_site ***find_sites(const struct sighting *sighting) {
    struct watched_site ***sites = NEW(struct watched_site **, sighting->dataset.dumps.count);
    FOR_EACH (dump, sighting->dataset.dumps) {
        sites[dump->position] = NEW(struct watched_site *, dump->profile->samples.count);
    }
    FOR_EACH (site, sighting->sites) {
        FOR_EACH (holding, site->holdings) {
            const struct held_dump *dump = (*holding)->dump;
            size_t position = series_facts(&dump->timeline->series)->position;
            sites[position][view_sample_of(dump->view, (*holding)->row)] = site;
        }
    }
    return sites;
}

void tally_assign(struct tally *tally, const member_vector *members,
                  const struct sighting *sighting) {
    struct tally before = *tally;
    *tally = (struct tally){.time = before.time};
    struct watched_site ***sites = find_sites(sighting);
    FOR_EACH (dump, sighting->dataset.dumps) {
        struct visit visit = {tally, &members->items[dump->position], &before};
        FOR_EACH (sample, dump->profile->samples) {
            if (!is_of_births(dump->profile, sample)) {
                VECTOR_PUSH(visit.sites,
                            sites[dump->position][sample - dump->profile->samples.items]);
            }
        }
        reader_visit_sites(&visit.member->copy.ledger, assign_row, &visit);
        tally->assigned = visit.member->copy.taken;
        free(visit.sites.items);
        free(sites[dump->position]);
    }
    free(sites);
    tally_free(&before);
}

static void count_site(void *context, const struct site_reading *site) {
    struct visit *visit = context;
    struct row_key key = key_of(visit->member, site);
    uint32_t number = keyed_find(&visit->tally->numbers, &key, sizeof key);
    if (number != KEYED_ABSENT) {
        reader_add_values(&visit->tally->rows.items[number].now, &site->values);
    }
}

/* `seconds` have passed since the last count, and the rates are means over `span`. */
static void add_to_site(struct tallied_row *row, double seconds, double span) {
    double objects = (double)row->now.allocated_objects;
    row->per_second =
        isnan(row->per_second)
            ? objects / fmax(row->age, span)
            : (row->per_second * (span - seconds) + fmax(objects - row->objects, 0)) / span;
    row->objects = objects;
    if (row->site) {
        row->site->bytes += (double)row->now.live_bytes;
        row->site->allocations_per_second += row->is_heap ? row->per_second : 0;
    }
    row->now = (struct site_values){0};
}

void tally_count(struct tally *tally, const member_vector *members, struct sighting *sighting,
                 uint64_t time) {
    FOR_EACH (member, *members) {
        reader_visit_sites(&member->copy.ledger, count_site, &(struct visit){tally, member});
    }
    FOR_EACH (site, sighting->sites) {
        site->bytes = site->allocations_per_second = 0;
    }
    double seconds = tally->time != 0 ? (double)(time - tally->time) / CLOCK_SECOND : 1;
    tally->span = tally->span * exp(-seconds / SMOOTHING_SECONDS) + seconds;
    FOR_EACH (row, tally->rows) {
        add_to_site(row, seconds, tally->span);
    }
    tally->time = time;
}

void tally_free(struct tally *tally) {
    keyed_free(&tally->numbers);
    free(tally->rows.items);
}

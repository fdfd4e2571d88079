#include "scan/charges.h"

#include "model/parts.h"
#include "scan/findings.h"

#include <math.h>

static struct charge *find_charge(struct charges *charges, enum charge_kind kind, uint32_t row,
                                  const char *place) {
    const uint32_t plain[] = {kind, row};
    const char *named = place ? temp_format("%d %8s", kind, place) : NULL;
    uint32_t number = named ? keyed_add(&charges->numbers, named, strlen(named))
                            : keyed_add(&charges->numbers, plain, sizeof plain);
    if (number == charges->all.count) {
        VECTOR_PUSH(charges->all, {kind, row, place});
    }
    return &charges->all.items[number];
}

void charges_add_row(struct charges *charges, enum charge_kind kind, uint32_t row, double bytes,
                     bool is_estimate) {
    if (bytes > 0) {
        struct charge *charge = find_charge(charges, kind, row, NULL);
        charge->bytes += bytes;
        charge->samples += is_estimate;
    }
}

void charges_add_place(struct charges *charges, enum charge_kind kind, const char *name,
                       double bytes) {
    if (bytes > 0) {
        find_charge(charges, kind, PROFILE_NONE, name)->bytes += bytes;
    }
}

static const int64_t NO_VALUES[PROFILE_MOST_TYPES];

static uint32_t add_place(struct profile *profile, const char *name) {
    struct profile_filler filler = parts_filler(profile);
    const struct line line = {name, name, ""};
    const struct label label = {LABEL_KIND, ACCOUNT_PLACE, ""};
    uint32_t location = (uint32_t)profile->locations.count;
    filler.sink.add_location(&filler.sink, &(struct sink_location){0, PROFILE_NONE, 1, &line});
    filler.sink.add_sample(&filler.sink,
                           &(struct sink_sample){&location, NO_VALUES, &label, NULL, 1, 1});
    return (uint32_t)profile->samples.count - 1;
}

void charges_finish(struct charges *charges, struct profile *profile) {
    row_vector rows = findings_list_rows(profile);
    FOR_EACH (charge, charges->all) {
        if (!charge->place && charge->row >= rows.count) {
            continue;
        }
        uint32_t index =
            charge->place ? add_place(profile, charge->place) : rows.items[charge->row];
        struct sample *sample = &profile->samples.items[index];
        findings_add_note(profile, sample,
                          (struct note){NOTE_RESIDENT, charge->kind, llround(charge->bytes)});
        if (charge->samples > 0) {
            findings_add_note(profile, sample,
                              (struct note){NOTE_RESIDENT, CHARGE_SAMPLES + charge->kind,
                                            (int64_t)charge->samples});
        }
    }
    free(rows.items);
    free(charges->all.items);
    keyed_free(&charges->numbers);
}

struct copying {
    struct profile_filler filler;
    const struct profile *source;
    uint32_t *mappings, *locations; /* for each of the source's, its index in the copy plus 1 */
};

static uint32_t copy_location(struct copying *copying, uint32_t index) {
    struct profile_sink *sink = &copying->filler.sink;
    const struct profile *copy = copying->filler.profile;
    struct location location = copying->source->locations.items[index];
    bool has_mapping = location.mapping != PROFILE_NONE;
    if (has_mapping && copying->mappings[location.mapping] == 0) {
        sink->add_mapping(sink, &copying->source->mappings.items[location.mapping]);
        copying->mappings[location.mapping] = (uint32_t)copy->mappings.count;
    }
    if (copying->locations[index] == 0) {
        sink->add_location(
            sink, &(struct sink_location){
                      location.address,
                      has_mapping ? copying->mappings[location.mapping] - 1 : PROFILE_NONE,
                      location.line_count, copying->source->lines.items + location.first_line,
                      location.folded});
        copying->locations[index] = (uint32_t)copy->locations.count;
    }
    return copying->locations[index] - 1;
}

void charges_copy(struct profile *sum, const struct profile *other) {
    struct copying copying = {parts_filler(sum), other, NEW(uint32_t, other->mappings.count),
                              NEW(uint32_t, other->locations.count)};
    VECTOR(struct note) notes = {0};
    VECTOR(uint32_t) stack = {0};
    FOR_EACH (sample, other->samples) {
        notes.count = stack.count = 0;
        for (uint32_t i = 0; i < sample->note_count; i++) {
            if (other->notes.items[sample->first_note + i].kind == NOTE_RESIDENT) {
                VECTOR_PUSH(notes, other->notes.items[sample->first_note + i]);
            }
        }
        if (notes.count == 0) {
            continue;
        }
        for (uint32_t i = 0; i < sample->depth; i++) {
            VECTOR_PUSH(stack,
                        copy_location(&copying, other->stacks.items[sample->first_location + i]));
        }
        copying.filler.sink.add_sample(
            &copying.filler.sink,
            &(struct sink_sample){stack.items, NO_VALUES, other->labels.items + sample->first_label,
                                  notes.items, sample->depth, sample->label_count,
                                  (uint32_t)notes.count});
    }
    free(notes.items);
    free(stack.items);
    free(copying.mappings);
    free(copying.locations);
}

/* Packed messages that follow each other read as one, with their lists joined. So each row goes out
 * as a profile of its own, and a dump needs no memory for them. */
#include "profile/builder.h"

#include "base/frame.h"
#include "profile/locations.h"

enum value {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE,
    PEAK_SPACE,
    TEMP_OBJECTS,
    TEMP_SPACE,
    BORN_SPACE,
    VALUE_COUNT,
};

static const char *const VALUE_TYPES[VALUE_COUNT][2] = {
    {"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"inuse_objects", "count"},
    {"inuse_space", "bytes"},   {"peak_space", "bytes"},  {"temp_objects", "count"},
    {"temp_space", "bytes"},    {"born_space", "bytes"},
};

enum label { LABEL_BYTES, LABEL_RATE, LABEL_BORN, LABEL_COUNT };

static const char *const LABEL_TYPES[LABEL_COUNT][2] = {
    {"bytes", "bytes"}, {"rate", "bytes"}, {"born", "milliseconds"}};

#define MOST_FRAMES (FRAME_MAX_DEPTH + 1)
#define LONGEST_VARINT 10

struct row {
    Pprof__Sample message;
    uint64_t locations[MOST_FRAMES];
    int64_t values[VALUE_COUNT];
    Pprof__Label labels[LABEL_COUNT];
    Pprof__Label *label_list[LABEL_COUNT];
    /* A label is three numbers; the fourth, and the last term, are for tags and lengths. */
    uint8_t packed[LONGEST_VARINT * (MOST_FRAMES + VALUE_COUNT + 4 * LABEL_COUNT + 3)];
};

struct builder {
    Pprof__Profile *profile; /* all but the rows */
    struct dictionary dictionary;
    ProtobufCBuffer *output;
    struct row *row;
};

static Pprof__ValueType *value_type(struct builder *builder, const char *type, const char *unit) {
    Pprof__ValueType *message = ARENA_NEW(builder->dictionary.arena, Pprof__ValueType, 1);
    if (message) {
        pprof__value_type__init(message);
        message->type = dictionary_string(&builder->dictionary, type);
        message->unit = dictionary_string(&builder->dictionary, unit);
    }
    return message;
}

static void add_types(struct builder *builder) {
    Pprof__Profile *profile = builder->profile;
    profile->sample_type = ARENA_NEW(builder->dictionary.arena, Pprof__ValueType *, VALUE_COUNT);
    for (size_t i = 0; profile->sample_type && i < VALUE_COUNT; i++) {
        profile->sample_type[profile->n_sample_type++] =
            value_type(builder, VALUE_TYPES[i][0], VALUE_TYPES[i][1]);
    }
    profile->default_sample_type =
        dictionary_string(&builder->dictionary, VALUE_TYPES[INUSE_SPACE][0]);
    profile->period_type = value_type(builder, "space", "bytes");
}

static void add_label(struct builder *builder, enum label kind, uint64_t number) {
    Pprof__Label *label = &builder->row->labels[kind];
    if (label->key == 0) {
        pprof__label__init(label);
        label->key = dictionary_string(&builder->dictionary, LABEL_TYPES[kind][0]);
        label->num_unit = dictionary_string(&builder->dictionary, LABEL_TYPES[kind][1]);
    }
    label->num = (int64_t)number;
    builder->row->label_list[builder->row->message.n_label++] = label;
}

static void put_row(const struct builder *builder) {
    struct row *row = builder->row;
    Pprof__Sample *rows[] = {&row->message};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_sample = 1;
    part.sample = rows;
    builder->output->append(builder->output, pprof__profile__pack(&part, row->packed), row->packed);
}

static int64_t signed_value(uint64_t value) {
    return value < INT64_MAX ? (int64_t)value : INT64_MAX;
}

static void set_values(struct row *row, const struct site_values *values) {
    row->values[ALLOC_OBJECTS] = signed_value(values->allocated_objects);
    row->values[ALLOC_SPACE] = signed_value(values->allocated_bytes);
    row->values[INUSE_OBJECTS] = signed_value(values->live_objects);
    row->values[INUSE_SPACE] = signed_value(values->live_bytes);
    row->values[PEAK_SPACE] = signed_value(values->peak_bytes);
    row->values[TEMP_OBJECTS] = signed_value(values->short_lived_objects);
    row->values[TEMP_SPACE] = signed_value(values->short_lived_bytes);
}

static void put_site(struct builder *builder, const struct snapshot_site *site) {
    struct row *row = builder->row;
    row->message.n_label = 0;
    /* The overflow site has no one size or rate, and says so with a size of 0. */
    uint32_t rate = site->reading.rate;
    add_label(builder, LABEL_BYTES, rate == 0 ? 0 : UINT64_C(1) << site->reading.size_class);
    if (rate != 0 && rate != builder->profile->period) {
        add_label(builder, LABEL_RATE, rate);
    }
    set_values(row, &site->reading.values);
    row->values[BORN_SPACE] = 0;
    put_row(builder);

    /* On rows of their own: a label that changes from dump to dump keeps -base from cancelling. */
    set_values(row, &(struct site_values){0});
    for (const struct snapshot_cohort *cohort = site->cohorts; cohort; cohort = cohort->next) {
        row->values[BORN_SPACE] = signed_value(cohort->bytes);
        add_label(builder, LABEL_BORN, cohort->key.born);
        put_row(builder);
        row->message.n_label--;
    }
}

static void put_rows(struct builder *builder, struct snapshot *snapshot) {
    struct row *row = builder->row;
    pprof__sample__init(&row->message);
    row->message.location_id = row->locations;
    row->message.n_value = VALUE_COUNT;
    row->message.value = row->values;
    row->message.label = row->label_list;
    for (const struct snapshot_site *site = snapshot->sites; site && !snapshot->arena->failed;
         site = site->next) {
        __builtin_prefetch(site->next ? site->next->reading.frames : NULL);
        locations_set_stack(builder->profile, &builder->dictionary, snapshot, &site->reading,
                            &row->message);
        put_site(builder, site);
    }
}

bool builder_build(struct snapshot *snapshot, const struct profile_facts *facts,
                   ProtobufCBuffer *output) {
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    struct builder builder = {
        &profile, {.arena = snapshot->arena}, output, ARENA_NEW(snapshot->arena, struct row, 1)};
    if (!builder.row) {
        return false;
    }
    profile.time_nanos = signed_value(facts->time);
    profile.period = snapshot->summary.period;
    add_types(&builder);
    locations_start(&profile, &builder.dictionary, snapshot);
    put_rows(&builder, snapshot);
    comments_add(&profile, &builder.dictionary, &snapshot->summary, facts);
    dictionary_finish(&builder.dictionary, &profile);
    if (!snapshot->arena->failed) {
        pprof__profile__pack_to_buffer(&profile, output);
    }
    return !snapshot->arena->failed;
}

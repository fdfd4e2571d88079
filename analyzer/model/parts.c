#include "model/parts.h"

static struct profile *profile_of(struct profile_sink *sink) {
    return ((struct profile_filler *)sink)->profile;
}

static void begin(struct profile_sink *sink, const struct profile_header *header,
                  const struct value_type *types, size_t type_count) {
    struct profile *profile = profile_of(sink);
    struct profile_header *own = &profile->header;
    *own = *header;
    own->period_type = profile_own_type(profile, header->period_type);
    own->default_type = profile_own_string(profile, header->default_type);
    own->drop_frames = profile_own_string(profile, header->drop_frames);
    own->keep_frames = profile_own_string(profile, header->keep_frames);
    own->documentation = profile_own_string(profile, header->documentation);
    for (size_t i = 0; i < type_count; i++) {
        VECTOR_PUSH(profile->types, profile_own_type(profile, types[i]));
    }
}

static void add_mapping(struct profile_sink *sink, const struct mapping *mapping) {
    struct profile *profile = profile_of(sink);
    VECTOR_PUSH(profile->mappings, profile_own_mapping(profile, *mapping));
}

static void add_location(struct profile_sink *sink, const struct sink_location *location) {
    struct profile *profile = profile_of(sink);
    VECTOR_PUSH(profile->locations,
                {location->address, location->mapping, (uint32_t)profile->lines.count,
                 location->line_count, location->folded});
    for (uint32_t i = 0; i < location->line_count; i++) {
        VECTOR_PUSH(profile->lines, profile_own_line(profile, location->lines[i]));
    }
}

static void add_sample(struct profile_sink *sink, const struct sink_sample *sample) {
    struct profile *profile = profile_of(sink);
    VECTOR_PUSH(profile->samples,
                {(uint32_t)profile->stacks.count, sample->depth, (uint32_t)profile->labels.count,
                 sample->label_count, (uint32_t)profile->notes.count, sample->note_count});
    for (uint32_t i = 0; i < sample->note_count; i++) {
        VECTOR_PUSH(profile->notes, sample->notes[i]);
    }
    for (uint32_t i = 0; i < sample->depth; i++) {
        VECTOR_PUSH(profile->stacks, sample->locations[i]);
    }
    for (size_t i = 0; i < profile->types.count; i++) {
        VECTOR_PUSH(profile->values, sample->values[i]);
    }
    for (uint32_t i = 0; i < sample->label_count; i++) {
        VECTOR_PUSH(profile->labels, profile_own_label(profile, sample->labels[i]));
    }
}

static void add_comment(struct profile_sink *sink, const char *comment) {
    struct profile *profile = profile_of(sink);
    VECTOR_PUSH(profile->comments, profile_own_string(profile, comment));
}

static void set_moments(struct profile_sink *sink, const int64_t *milliseconds, size_t count) {
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(profile_of(sink)->moments, milliseconds[i]);
    }
}

struct profile_filler parts_filler(struct profile *profile) {
    return (struct profile_filler){
        {begin, add_mapping, add_location, add_sample, add_comment, set_moments}, profile};
}

/* An empty vector has no items to point into. */
#define SLICE(vector, first, count) ((count) > 0 ? (vector).items + (first) : NULL)

void parts_emit(const struct profile *profile, struct profile_sink *sink) {
    sink->begin(sink, &profile->header, profile->types.items, profile->types.count);
    FOR_EACH (mapping, profile->mappings) {
        sink->add_mapping(sink, mapping);
    }
    FOR_EACH (location, profile->locations) {
        const struct sink_location part = {
            location->address, location->mapping, location->line_count,
            SLICE(profile->lines, location->first_line, location->line_count), location->folded};
        sink->add_location(sink, &part);
    }
    const int64_t *values = profile->values.items;
    FOR_EACH (sample, profile->samples) {
        const struct sink_sample part = {
            SLICE(profile->stacks, sample->first_location, sample->depth),
            values,
            SLICE(profile->labels, sample->first_label, sample->label_count),
            SLICE(profile->notes, sample->first_note, sample->note_count),
            sample->depth,
            sample->label_count,
            sample->note_count};
        sink->add_sample(sink, &part);
        values += profile->types.count;
    }
    if (profile->moments.count > 0) {
        sink->set_moments(sink, profile->moments.items, profile->moments.count);
    }
    FOR_EACH (comment, profile->comments) {
        sink->add_comment(sink, *comment);
    }
}

/* A table may come before those that it refers to, so the message is read in passes. */
#include "formats/pprof_reader.h"

#include "base/compiler.h"
#include "formats/wire.h"
#include "profile/profile.pb-c.h"
#include "support/error.h"
#include "support/keyed.h"
#include "support/progress.h"

#include <inttypes.h>

enum field {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE,
    FIELD_MAPPING,
    FIELD_LOCATION,
    FIELD_FUNCTION,
    FIELD_STRING,
    FIELD_DROP_FRAMES,
    FIELD_KEEP_FRAMES,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_PERIOD_TYPE,
    FIELD_PERIOD,
    FIELD_COMMENT,
    FIELD_DEFAULT_TYPE,
    FIELD_DOCUMENTATION,
    FIELD_MOMENTS = 1001,
};

enum {
    SAMPLE_FIELD_LOCATION = 1,
    SAMPLE_FIELD_VALUE,
    SAMPLE_FIELD_LABEL,
    SAMPLE_FIELD_NOTES = 1001
};

/* Ids are usually 1, 2, 3 and so on, and then need no table. */
struct ids {
    uint32_t in_order;
    struct keyed others;
};

struct reader {
    struct profile *profile;
    struct wire_scratch scratch;
    VECTOR(const char *) strings;
    VECTOR(struct line) functions;
    struct ids mapping_ids, function_ids, location_ids;
    size_t counts[FIELD_STRING + 1];
    size_t frames;
    uint64_t note_head;
    bool has_note_head;
};

static ALWAYS_INLINE uint32_t find_id(const struct ids *ids, uint64_t id) {
    if (id - 1 < ids->in_order) {
        return (uint32_t)id - 1;
    }
    uint32_t index = keyed_find(&ids->others, &id, sizeof id);
    return index == KEYED_ABSENT ? PROFILE_NONE : ids->in_order + index;
}

static bool add_id(struct ids *ids, uint64_t id, const char *kind) {
    if (id == 0 || find_id(ids, id) != PROFILE_NONE) {
        return FAIL("damaged: a %s has the id %" PRIu64 ", which is not free", kind, id);
    }
    if (ids->others.count == 0 && id == ids->in_order + 1) {
        ids->in_order++;
    } else {
        keyed_add(&ids->others, &id, sizeof id);
    }
    return true;
}

static ALWAYS_INLINE bool resolve(const struct ids *ids, uint64_t id, const char *kind,
                                  uint32_t *index) {
    *index = find_id(ids, id);
    return *index != PROFILE_NONE || FAIL("damaged: there is no %s %" PRIu64, kind, id);
}

static bool text_at(const struct reader *reader, int64_t index, const char **text) {
    if ((uint64_t)index >= reader->strings.count) {
        return FAIL("damaged or truncated: there is no string %" PRId64, index);
    }
    *text = reader->strings.items[index];
    return true;
}

static bool within(size_t count, size_t limit, const char *kind) {
    return count <= limit || FAIL("has more %s than the limit of %zu", kind, limit);
}

static bool count_entry(struct reader *reader, const struct wire_field *field) {
    static const char *const kinds[] = {
        [FIELD_SAMPLE_TYPE] = "sample types", [FIELD_SAMPLE] = "samples",
        [FIELD_MAPPING] = "mappings",         [FIELD_LOCATION] = "locations",
        [FIELD_FUNCTION] = "functions",       [FIELD_STRING] = "strings"};
    if (field->number > FIELD_STRING) {
        return true;
    }
    if (!field->is_bytes) {
        return FAIL("not a pprof profile: field %" PRIu64 " has the wrong type", field->number);
    }
    return within(++reader->counts[field->number],
                  field->number == FIELD_SAMPLE_TYPE ? PROFILE_MOST_TYPES : PROFILE_MOST_ENTRIES,
                  kinds[field->number]);
}

static bool read_string(struct reader *reader, const struct wire_field *field) {
    if (field->number == FIELD_STRING) {
        VECTOR_PUSH(reader->strings, string_pool_add_bytes(&reader->profile->strings,
                                                           field->bytes.next, field->value));
    }
    return true;
}

static bool read_value_type(struct reader *reader, const struct wire_field *field,
                            struct value_type *type) {
    const Pprof__ValueType *entry =
        wire_decode(&pprof__value_type__descriptor, field, &reader->scratch);
    return entry && text_at(reader, entry->type, &type->type) &&
           text_at(reader, entry->unit, &type->unit);
}

static bool read_mapping(struct reader *reader, const struct wire_field *field) {
    const Pprof__Mapping *entry = wire_decode(&pprof__mapping__descriptor, field, &reader->scratch);
    if (!entry || !add_id(&reader->mapping_ids, entry->id, "mapping")) {
        return false;
    }
    struct mapping mapping = {.start = entry->memory_start,
                              .limit = entry->memory_limit,
                              .file_offset = entry->file_offset,
                              .has_functions = entry->has_functions,
                              .has_files = entry->has_filenames,
                              .has_lines = entry->has_line_numbers,
                              .has_inlines = entry->has_inline_frames};
    bool valid = text_at(reader, entry->filename, &mapping.path) &&
                 text_at(reader, entry->build_id, &mapping.build_id);
    VECTOR_PUSH(reader->profile->mappings, mapping);
    return valid;
}

static bool read_function(struct reader *reader, const struct wire_field *field) {
    const Pprof__Function *entry =
        wire_decode(&pprof__function__descriptor, field, &reader->scratch);
    if (!entry || !add_id(&reader->function_ids, entry->id, "function")) {
        return false;
    }
    struct line function = {.function_start = entry->start_line};
    bool valid = text_at(reader, entry->name, &function.function) &&
                 text_at(reader, entry->system_name, &function.system_name) &&
                 text_at(reader, entry->filename, &function.file);
    VECTOR_PUSH(reader->functions, function);
    return valid;
}

static int64_t from_zigzag(uint64_t zigzag) {
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static bool add_moment(struct reader *reader, uint64_t zigzag) {
    struct profile *profile = reader->profile;
    VECTOR_PUSH(profile->moments, from_zigzag(zigzag));
    return within(profile->moments.count, PROFILE_MOST_MOMENTS, "moments");
}

static bool add_comment(struct reader *reader, uint64_t index) {
    const char *text = EMPTY_STRING;
    bool valid = text_at(reader, (int64_t)index, &text);
    VECTOR_PUSH(reader->profile->comments, text);
    return valid && within(reader->profile->comments.count, PROFILE_MOST_ENTRIES, "comments");
}

/* Reads a repeated number, which may be packed or not. */
static ALWAYS_INLINE bool read_numbers(struct reader *reader, const struct wire_field *field,
                                       bool (*add)(struct reader *, uint64_t)) {
    if (!field->is_bytes) {
        return add(reader, field->value);
    }
    for (struct wire packed = field->bytes; packed.next < packed.end;) {
        uint64_t number;
        if (!wire_read_varint(&packed, &number) || !add(reader, number)) {
            return false;
        }
    }
    return true;
}

/* Reads the fields that refer to no table other than the strings. */
static bool read_simple_field(struct reader *reader, const struct wire_field *field) {
    struct profile *profile = reader->profile;
    int64_t value = (int64_t)field->value;
    switch (field->number) {
    case FIELD_SAMPLE_TYPE:
        VECTOR_EXTEND(profile->types, profile->types.count + 1);
        return read_value_type(reader, field, &profile->types.items[profile->types.count - 1]);
    case FIELD_PERIOD_TYPE:
        return read_value_type(reader, field, &profile->header.period_type);
    case FIELD_MAPPING:
        return read_mapping(reader, field);
    case FIELD_FUNCTION:
        return read_function(reader, field);
    case FIELD_COMMENT:
        return read_numbers(reader, field, add_comment);
    case FIELD_MOMENTS:
        return read_numbers(reader, field, add_moment);
    case FIELD_DROP_FRAMES:
        return text_at(reader, value, &profile->header.drop_frames);
    case FIELD_KEEP_FRAMES:
        return text_at(reader, value, &profile->header.keep_frames);
    case FIELD_DEFAULT_TYPE:
        return text_at(reader, value, &profile->header.default_type);
    case FIELD_DOCUMENTATION:
        return text_at(reader, value, &profile->header.documentation);
    case FIELD_TIME:
        profile->header.time = value;
        return true;
    case FIELD_DURATION:
        profile->header.duration = value;
        return true;
    case FIELD_PERIOD:
        profile->header.period = value;
        return true;
    default:
        return true;
    }
}

static bool read_location(struct reader *reader, const struct wire_field *field) {
    if (field->number != FIELD_LOCATION) {
        return true;
    }
    struct profile *profile = reader->profile;
    const Pprof__Location *entry =
        wire_decode(&pprof__location__descriptor, field, &reader->scratch);
    uint32_t mapping = PROFILE_NONE;
    if (!entry || !add_id(&reader->location_ids, entry->id, "location") ||
        !within(profile->lines.count + entry->n_line, 2 * PROFILE_MOST_ENTRIES, "lines") ||
        (entry->mapping_id != 0 &&
         !resolve(&reader->mapping_ids, entry->mapping_id, "mapping", &mapping))) {
        return false;
    }
    VECTOR_PUSH(profile->locations, {entry->address, mapping, (uint32_t)profile->lines.count,
                                     (uint32_t)entry->n_line, entry->is_folded});
    for (size_t i = 0; i < entry->n_line; i++) {
        struct line line = {
            .function = EMPTY_STRING, .system_name = EMPTY_STRING, .file = EMPTY_STRING};
        uint32_t function;
        if (entry->line[i]->function_id != 0) {
            if (!resolve(&reader->function_ids, entry->line[i]->function_id, "function",
                         &function)) {
                return false;
            }
            line = reader->functions.items[function];
        }
        line.number = entry->line[i]->line;
        line.column = entry->line[i]->column;
        VECTOR_PUSH(profile->lines, line);
    }
    return true;
}

static ALWAYS_INLINE bool add_location(struct reader *reader, uint64_t id) {
    struct profile *profile = reader->profile;
    uint32_t index;
    if (!resolve(&reader->location_ids, id, "location", &index)) {
        return false;
    }
    VECTOR_PUSH(profile->stacks, index);
    uint32_t lines = profile->locations.items[index].line_count;
    reader->frames += lines > 0 ? lines : 1;
    return true;
}

static bool add_value(struct reader *reader, uint64_t value) {
    VECTOR_PUSH(reader->profile->values, (int64_t)value);
    return true;
}

/* A note is two numbers. */
static bool add_half_of_note(struct reader *reader, uint64_t zigzag) {
    uint64_t head = reader->note_head;
    reader->note_head = (uint64_t)from_zigzag(zigzag);
    if (!(reader->has_note_head = !reader->has_note_head)) {
        VECTOR_PUSH(reader->profile->notes,
                    {head % (1 << NOTE_KIND_BITS), (uint32_t)(head >> NOTE_KIND_BITS),
                     from_zigzag(zigzag)});
    }
    return true;
}

static bool read_label(struct reader *reader, const struct wire_field *field) {
    const Pprof__Label *entry = wire_decode(&pprof__label__descriptor, field, &reader->scratch);
    struct label label = {.number = entry ? entry->num : 0};
    bool valid = entry && text_at(reader, entry->key, &label.key) &&
                 text_at(reader, entry->str, &label.text) &&
                 text_at(reader, entry->num_unit, &label.unit);
    VECTOR_PUSH(reader->profile->labels, label);
    return valid;
}

/* Samples are nearly all of a file, so their numbers go straight to where they belong. */
static bool read_fields_of_sample(struct reader *reader, struct wire wire) {
    reader->has_note_head = false;
    bool valid = true;
    for (struct wire_field field; valid && wire.next < wire.end;) {
        valid =
            (wire_read_field(&wire, &field) || FAIL("damaged: a Sample entry cannot be decoded")) &&
            (field.number == SAMPLE_FIELD_LOCATION ? read_numbers(reader, &field, add_location)
             : field.number == SAMPLE_FIELD_VALUE  ? read_numbers(reader, &field, add_value)
             : field.number == SAMPLE_FIELD_LABEL
                 ? read_label(reader, &field)
                 : field.number != SAMPLE_FIELD_NOTES ||
                       read_numbers(reader, &field, add_half_of_note));
    }
    return valid;
}

static bool read_sample(struct reader *reader, const struct wire_field *field) {
    if (field->number != FIELD_SAMPLE) {
        return true;
    }
    struct profile *profile = reader->profile;
    if (profile->samples.count % 4096 == 0) {
        progress_show("Reading", profile->title, profile->samples.count,
                      reader->counts[FIELD_SAMPLE]);
    }
    size_t locations = profile->stacks.count;
    size_t labels = profile->labels.count;
    size_t notes = profile->notes.count;
    size_t values = profile->values.count;
    size_t frames = reader->frames;
    if (field->value > WIRE_LARGEST_ENTRY) {
        return FAIL("damaged: a Sample entry is over the limit of 4 MiB");
    }
    if (!read_fields_of_sample(reader, field->bytes)) {
        return false;
    }
    if (profile->values.count - values != profile->types.count) {
        return FAIL("damaged: a sample has %zu values for %zu sample types",
                    profile->values.count - values, profile->types.count);
    }
    VECTOR_PUSH(profile->samples,
                {(uint32_t)locations, (uint32_t)(profile->stacks.count - locations),
                 (uint32_t)labels, (uint32_t)(profile->labels.count - labels), (uint32_t)notes,
                 (uint32_t)(profile->notes.count - notes)});
    return within(profile->labels.count, 4 * PROFILE_MOST_ENTRIES, "labels") &&
           within(profile->notes.count, PROFILE_MOST_NOTES, "notes") &&
           within(reader->frames - frames, PROFILE_DEEPEST_STACK, "frames in a stack") &&
           within(reader->frames, PROFILE_MOST_FRAMES, "frames");
}

static bool pass(struct reader *reader, const byte_vector *bytes,
                 bool (*visit)(struct reader *, const struct wire_field *)) {
    for (struct wire wire = {bytes->items, bytes->items + bytes->count}; wire.next < wire.end;) {
        struct wire_field field;
        if (!wire_read_field(&wire, &field) || !visit(reader, &field)) {
            return false;
        }
    }
    return true;
}

static bool has_essentials(const struct reader *reader) {
    return (reader->counts[FIELD_SAMPLE_TYPE] > 0 && reader->strings.count > 0 &&
            reader->strings.items[0] == EMPTY_STRING) ||
           FAIL("not a pprof profile, or a truncated one: it lacks its sample types or strings");
}

bool pprof_read(struct profile *profile, const byte_vector *bytes) {
    struct reader reader = {.profile = profile};
    bool valid = pass(&reader, bytes, count_entry) && pass(&reader, bytes, read_string) &&
                 has_essentials(&reader) && pass(&reader, bytes, read_simple_field) &&
                 pass(&reader, bytes, read_location) && pass(&reader, bytes, read_sample);
    free(reader.scratch.memory);
    free(reader.strings.items);
    free(reader.functions.items);
    keyed_free(&reader.mapping_ids.others);
    keyed_free(&reader.function_ids.others);
    keyed_free(&reader.location_ids.others);
    return valid;
}

/* Packed messages that follow each other read as one, with their lists joined. So each part goes
 * out at once as a profile of its own, and only strings and functions have to be remembered. */
#include "profile/pprof_stream.h"

#include "profile/gzip_stream.h"
#include "profile/packed.h"
#include "profile/profile.pb-c.h"
#include "profile/schema.h"
#include "profile/table.h"

/* A label has four numbers. The fifth covers its tags and lengths, and a row's own. */
#define NUMBERS_IN_A_LABEL 5
/* Rows nearly always have the same few labels in the same order. */
#define REMEMBERED_LABELS 4

struct known_string {
    int64_t index;
    UT_hash_handle hh;
    char text[];
};

struct known_function {
    struct function_key {
        int64_t name, system_name, file, start;
    } key;
    uint64_t id;
    UT_hash_handle hh;
};

/* Memory that each part uses again. */
struct scratch {
    void *memory;
    size_t size;
};

struct stream {
    struct profile_sink sink;
    struct arena *arena;
    ProtobufCBuffer *output;
    struct known_string *strings;
    struct known_function *functions;
    const struct known_string *recent_keys[REMEMBERED_LABELS], *recent_units[REMEMBERED_LABELS];
    const struct known_string *recent_texts[REMEMBERED_LABELS];
    size_t type_count;
    uint64_t mapping_count, location_count;
    struct scratch stack; /* the last row's */
    struct scratch packed, notes, messages, pointers;
};

static void *reserve(struct stream *stream, struct scratch *scratch, size_t count, size_t size) {
    if (!scratch->memory || count * size > scratch->size) {
        scratch->size = 2 * count * size;
        scratch->memory = arena_allocate(stream->arena, 1, scratch->size);
    }
    return scratch->memory;
}

/* `size` is at least what the part takes when it is packed. */
static void put_within(struct stream *stream, const ProtobufCMessage *part, size_t size) {
    uint8_t *packed = reserve(stream, &stream->packed, size, 1);
    if (!stream->arena->failed) {
        stream->output->append(stream->output, protobuf_c_message_pack(part, packed), packed);
    }
}

static void put(struct stream *stream, const Pprof__Profile *part) {
    put_within(stream, &part->base, pprof__profile__get_packed_size(part));
}

/* Writes one entry of one of the profile's lists. */
#define PUT_ENTRY(stream, list, entry)                                                             \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        __typeof__(*part.list) only = (entry);                                                     \
        part.n_##list = 1;                                                                         \
        part.list = &only;                                                                         \
        put(stream, &part);                                                                        \
    } while (0)

static const struct known_string *intern(struct stream *stream, const char *text) {
    struct arena *arena = stream->arena;
    size_t length = strlen(text);
    struct known_string *known;
    HASH_FIND(hh, stream->strings, text, length, known);
    if (!known && (known = arena_allocate(arena, 1, sizeof *known + length + 1))) {
        memcpy(known->text, text, length);
        known->index = HASH_COUNT(stream->strings);
        HASH_ADD_KEYPTR(hh, stream->strings, known->text, length, known);
        PUT_ENTRY(stream, string_table, ((ProtobufCBinaryData){length, (uint8_t *)known->text}));
    }
    return known;
}

static int64_t string_index(struct stream *stream, const char *text) {
    const struct known_string *known = *text ? intern(stream, text) : NULL;
    return known ? known->index : 0;
}

static int64_t recent_string_index(struct stream *stream, const struct known_string **recent,
                                   const char *text) {
    if (!*text) {
        return 0;
    }
    if (!*recent || strcmp((*recent)->text, text) != 0) {
        *recent = intern(stream, text);
    }
    return *recent ? (*recent)->index : 0;
}

static Pprof__ValueType value_type(struct stream *stream, struct value_type type) {
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = string_index(stream, type.type);
    message.unit = string_index(stream, type.unit);
    return message;
}

static void begin(struct profile_sink *sink, const struct profile_header *header,
                  const struct value_type *types, size_t type_count) {
    struct stream *stream = (struct stream *)sink;
    stream->type_count = type_count;
    /* The format wants the empty string at index 0. */
    intern(stream, "");
    for (size_t i = 0; i < type_count; i++) {
        Pprof__ValueType type = value_type(stream, types[i]);
        PUT_ENTRY(stream, sample_type, &type);
    }
    Pprof__ValueType period_type = value_type(stream, header->period_type);
    Pprof__Profile rest = PPROF__PROFILE__INIT;
    rest.period_type = &period_type;
    rest.period = header->period;
    rest.time_nanos = header->time;
    rest.duration_nanos = header->duration;
    rest.default_sample_type = string_index(stream, header->default_type);
    rest.drop_frames = string_index(stream, header->drop_frames);
    rest.keep_frames = string_index(stream, header->keep_frames);
    rest.doc_url = string_index(stream, header->documentation);
    put(stream, &rest);
}

static void add_mapping(struct profile_sink *sink, const struct mapping *mapping) {
    struct stream *stream = (struct stream *)sink;
    Pprof__Mapping message = PPROF__MAPPING__INIT;
    message.id = ++stream->mapping_count;
    message.memory_start = mapping->start;
    message.memory_limit = mapping->limit;
    message.file_offset = mapping->file_offset;
    message.filename = string_index(stream, mapping->path);
    message.build_id = string_index(stream, mapping->build_id);
    message.has_functions = mapping->has_functions;
    message.has_filenames = mapping->has_files;
    message.has_line_numbers = mapping->has_lines;
    message.has_inline_frames = mapping->has_inlines;
    PUT_ENTRY(stream, mapping, &message);
}

static uint64_t function_id(struct stream *stream, const struct line *line) {
    struct arena *arena = stream->arena;
    struct function_key key = {.name = string_index(stream, line->function)};
    key.system_name =
        line->system_name == line->function ? key.name : string_index(stream, line->system_name);
    key.file = string_index(stream, line->file);
    key.start = line->function_start;
    struct known_function *known;
    HASH_FIND(hh, stream->functions, &key, sizeof key, known);
    if (!known && (known = ARENA_NEW(arena, struct known_function, 1))) {
        known->key = key;
        known->id = HASH_COUNT(stream->functions) + 1;
        HASH_ADD(hh, stream->functions, key, sizeof key, known);
        Pprof__Function message = PPROF__FUNCTION__INIT;
        message.id = known->id;
        message.name = key.name;
        message.system_name = key.system_name;
        message.filename = key.file;
        message.start_line = key.start;
        PUT_ENTRY(stream, function, &message);
    }
    return known ? known->id : 0;
}

static void add_location(struct profile_sink *sink, const struct sink_location *location) {
    struct stream *stream = (struct stream *)sink;
    Pprof__Location message = PPROF__LOCATION__INIT;
    Pprof__Line *lines = reserve(stream, &stream->messages, location->line_count, sizeof *lines);
    message.line = reserve(stream, &stream->pointers, location->line_count, sizeof(void *));
    if (stream->arena->failed) {
        return;
    }
    message.id = ++stream->location_count;
    message.mapping_id = location->mapping == PROFILE_NONE ? 0 : location->mapping + 1;
    message.address = location->address;
    message.is_folded = location->folded;
    for (uint32_t i = 0; i < location->line_count; i++) {
        pprof__line__init(&lines[i]);
        lines[i].function_id = function_id(stream, &location->lines[i]);
        lines[i].line = location->lines[i].number;
        lines[i].column = location->lines[i].column;
        message.line[message.n_line++] = &lines[i];
    }
    PUT_ENTRY(stream, location, &message);
}

/* The scratch memory starts with the length in bytes of each number of outer locations, and ends
 * with those bytes. So the locations that a row shares with the last one are there already. */
static ProtobufCBinaryData pack_stack(struct stream *stream, const struct sink_sample *sample) {
    const void *previous = stream->stack.memory;
    uint32_t *lengths =
        reserve(stream, &stream->stack, sample->depth + 1, sizeof *lengths + PACKED_LONGEST);
    if (!lengths) {
        return (ProtobufCBinaryData){0};
    }
    uint8_t *end = (uint8_t *)lengths + stream->stack.size;
    for (uint32_t i = lengths == previous ? sample->shared : 0; i < sample->depth; i++) {
        uint32_t id = sample->locations[sample->depth - 1 - i] + 1;
        lengths[i + 1] = lengths[i] + (uint32_t)(38 - __builtin_clz(id | 1)) / 7;
        packed_encode(end - lengths[i + 1], id);
    }
    return (ProtobufCBinaryData){lengths[sample->depth], end - lengths[sample->depth]};
}

static void add_sample(struct profile_sink *sink, const struct sink_sample *sample) {
    struct stream *stream = (struct stream *)sink;
    Pprof__Row message = PPROF__ROW__INIT;
    Pprof__Label *labels = reserve(stream, &stream->messages, sample->label_count, sizeof *labels);
    message.label = reserve(stream, &stream->pointers, sample->label_count, sizeof(void *));
    message.location_id = pack_stack(stream, sample);
    message.notes = reserve(stream, &stream->notes, sample->note_count, 2 * sizeof(int64_t));
    if (stream->arena->failed) {
        return;
    }
    for (uint32_t i = 0; i < sample->note_count; i++) {
        const struct note *note = &sample->notes[i];
        message.notes[message.n_notes++] = (int64_t)note->index << NOTE_KIND_BITS | note->kind;
        message.notes[message.n_notes++] = note->value;
    }
    message.n_value = stream->type_count;
    message.value = (int64_t *)sample->values;
    for (uint32_t i = 0; i < sample->label_count; i++) {
        const struct label *label = &sample->labels[i];
        size_t slot = i % REMEMBERED_LABELS;
        pprof__label__init(&labels[i]);
        labels[i].key = recent_string_index(stream, &stream->recent_keys[slot], label->key);
        labels[i].str = recent_string_index(stream, &stream->recent_texts[slot], label->text);
        labels[i].num = label->number;
        labels[i].num_unit = recent_string_index(stream, &stream->recent_units[slot], label->unit);
        message.label[message.n_label++] = &labels[i];
    }
    /* Rows are most of a profile, so a bound saves working out the size of each. */
    Pprof__Rows part = PPROF__ROWS__INIT;
    part.n_row = 1;
    part.row = (Pprof__Row *[]){&message};
    put_within(stream, &part.base,
               PACKED_LONGEST * (sample->depth + stream->type_count + message.n_notes +
                                 NUMBERS_IN_A_LABEL * ((size_t)sample->label_count + 1)));
}

static void add_comment(struct profile_sink *sink, const char *comment) {
    struct stream *stream = (struct stream *)sink;
    PUT_ENTRY(stream, comment, string_index(stream, comment));
}

static void set_moments(struct profile_sink *sink, const int64_t *milliseconds, size_t count) {
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_moments = count;
    part.moments = (int64_t *)milliseconds;
    put((struct stream *)sink, &part);
}

struct profile_sink *pprof_stream_begin(ProtobufCBinaryData extra, struct arena *arena) {
    struct stream *stream = ARENA_NEW(arena, struct stream, 1);
    if (!stream || !(stream->output = gzip_stream_begin(extra, arena))) {
        return NULL;
    }
    stream->sink = (struct profile_sink){begin,      add_mapping, add_location,
                                         add_sample, add_comment, set_moments};
    stream->arena = arena;
    return &stream->sink;
}

ProtobufCBinaryData pprof_stream_end(struct profile_sink *sink) {
    return gzip_stream_end(((struct stream *)sink)->output);
}

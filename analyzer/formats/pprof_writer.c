#include "formats/pprof_writer.h"

#include "profile/encode.h"
#include "profile/profile.pb-c.h"
#include "support/error.h"
#include "support/keyed.h"

#include <string.h>

struct writing {
    struct arena arena;
    struct keyed string_numbers, function_numbers;
    VECTOR(ProtobufCBinaryData) strings;
    VECTOR(Pprof__Function *) functions;
};

static void *array(struct writing *writing, size_t count, size_t size) {
    return memory_from_arena(&writing->arena, count * size);
}

static void *message(struct writing *writing, const ProtobufCMessageDescriptor *type) {
    void *result = array(writing, 1, type->sizeof_message);
    protobuf_c_message_init(type, result);
    return result;
}

static int64_t string(struct writing *writing, const char *name) {
    uint32_t number = keyed_add(&writing->string_numbers, &name, sizeof name);
    if (number == writing->strings.count) {
        VECTOR_PUSH(writing->strings, {strlen(name), (uint8_t *)name});
    }
    return number;
}

static Pprof__ValueType *value_type(struct writing *writing, struct value_type type) {
    Pprof__ValueType *result = message(writing, &pprof__value_type__descriptor);
    result->type = string(writing, type.type);
    result->unit = string(writing, type.unit);
    return result;
}

static uint64_t function_id(struct writing *writing, struct line line) {
    line.number = line.column = 0;
    uint32_t number = keyed_add(&writing->function_numbers, &line, sizeof line);
    if (number == writing->functions.count) {
        Pprof__Function *function = message(writing, &pprof__function__descriptor);
        function->id = number + 1;
        function->name = string(writing, line.function);
        function->system_name = string(writing, line.system_name);
        function->filename = string(writing, line.file);
        function->start_line = line.function_start;
        VECTOR_PUSH(writing->functions, function);
    }
    return number + 1;
}

static void add_mappings(struct writing *writing, const struct profile *profile,
                         Pprof__Profile *result) {
    result->mapping = array(writing, profile->mappings.count, sizeof *result->mapping);
    FOR_EACH (mapping, profile->mappings) {
        Pprof__Mapping *entry = message(writing, &pprof__mapping__descriptor);
        result->mapping[result->n_mapping++] = entry;
        entry->id = result->n_mapping;
        entry->memory_start = mapping->start;
        entry->memory_limit = mapping->limit;
        entry->file_offset = mapping->file_offset;
        entry->filename = string(writing, mapping->path);
        entry->build_id = string(writing, mapping->build_id);
        entry->has_functions = mapping->has_functions;
        entry->has_filenames = mapping->has_files;
        entry->has_line_numbers = mapping->has_lines;
        entry->has_inline_frames = mapping->has_inlines;
    }
}

static void add_locations(struct writing *writing, const struct profile *profile,
                          Pprof__Profile *result) {
    result->location = array(writing, profile->locations.count, sizeof *result->location);
    FOR_EACH (location, profile->locations) {
        Pprof__Location *entry = message(writing, &pprof__location__descriptor);
        result->location[result->n_location++] = entry;
        entry->id = result->n_location;
        entry->mapping_id = location->mapping == PROFILE_NONE ? 0 : location->mapping + 1;
        entry->address = location->address;
        entry->is_folded = location->folded;
        entry->line = array(writing, location->line_count, sizeof *entry->line);
        for (; entry->n_line < location->line_count; entry->n_line++) {
            const struct line *line = &profile->lines.items[location->first_line + entry->n_line];
            Pprof__Line *written = message(writing, &pprof__line__descriptor);
            written->function_id = function_id(writing, *line);
            written->line = line->number;
            written->column = line->column;
            entry->line[entry->n_line] = written;
        }
    }
}

static void add_samples(struct writing *writing, const struct profile *profile,
                        Pprof__Profile *result) {
    result->sample = array(writing, profile->samples.count, sizeof *result->sample);
    FOR_EACH (sample, profile->samples) {
        Pprof__Sample *entry = message(writing, &pprof__sample__descriptor);
        entry->n_value = profile->types.count;
        entry->value = profile->values.items + result->n_sample * profile->types.count;
        result->sample[result->n_sample++] = entry;
        entry->n_location_id = sample->depth;
        entry->location_id = array(writing, sample->depth, sizeof *entry->location_id);
        for (size_t i = 0; i < sample->depth; i++) {
            entry->location_id[i] = profile->stacks.items[sample->first_location + i] + 1;
        }
        entry->label = array(writing, sample->label_count, sizeof *entry->label);
        for (; entry->n_label < sample->label_count; entry->n_label++) {
            const struct label *label =
                &profile->labels.items[sample->first_label + entry->n_label];
            Pprof__Label *written = message(writing, &pprof__label__descriptor);
            written->key = string(writing, label->key);
            written->str = string(writing, label->text);
            written->num = label->number;
            written->num_unit = string(writing, label->unit);
            entry->label[entry->n_label] = written;
        }
    }
}

static void add_header(struct writing *writing, const struct profile *profile,
                       Pprof__Profile *result) {
    result->sample_type = array(writing, profile->types.count, sizeof *result->sample_type);
    FOR_EACH (type, profile->types) {
        result->sample_type[result->n_sample_type++] = value_type(writing, *type);
    }
    result->comment = array(writing, profile->comments.count, sizeof *result->comment);
    FOR_EACH (comment, profile->comments) {
        result->comment[result->n_comment++] = string(writing, *comment);
    }
    result->period_type = value_type(writing, profile->period_type);
    result->period = profile->period;
    result->time_nanos = profile->time;
    result->duration_nanos = profile->duration;
    result->default_sample_type = string(writing, profile->default_type);
    result->drop_frames = string(writing, profile->drop_frames);
    result->keep_frames = string(writing, profile->keep_frames);
    result->doc_url = string(writing, profile->documentation);
}

bool pprof_write(const struct profile *profile, byte_vector *file) {
    struct writing writing = {0};
    Pprof__Profile result = PPROF__PROFILE__INIT;
    string(&writing, NO_NAME);
    add_header(&writing, profile, &result);
    add_mappings(&writing, profile, &result);
    add_locations(&writing, profile, &result);
    add_samples(&writing, profile, &result);
    result.n_function = writing.functions.count;
    result.function = writing.functions.items;
    result.n_string_table = writing.strings.count;
    result.string_table = writing.strings.items;

    const byte_vector *extra = &profile->gzip_extra;
    ProtobufCBuffer *output = encode_begin(
        (ProtobufCBinaryData){extra->count, extra->count ? extra->items : NULL}, &writing.arena);
    ProtobufCBinaryData encoded = {0};
    if (output) {
        pprof__profile__pack_to_buffer(&result, output);
        encoded = encode_end(output);
    }
    if (encoded.data) {
        VECTOR_EXTEND(*file, encoded.len);
        memcpy(file->items, encoded.data, encoded.len);
    }
    arena_release(&writing.arena);
    keyed_free(&writing.string_numbers);
    keyed_free(&writing.function_numbers);
    free(writing.strings.items);
    free(writing.functions.items);
    return encoded.data || FAIL("too large to write");
}

#include "profile/locations.h"

#include "base/frame.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/names.h"

#include <limits.h>

#define PAGE_MASK (SYSTEM_SMALLEST_PAGE - 1)

struct location {
    Pprof__Location message;
    Pprof__Line line;
    Pprof__Line *lines[1];
};

static void add_mapping(Pprof__Profile *profile, struct dictionary *dictionary,
                        const struct snapshot_module *module,
                        const struct module_segment *segment) {
    Pprof__Mapping *mapping = ARENA_NEW(dictionary->arena, Pprof__Mapping, 1);
    if (!mapping) {
        return;
    }
    char build_id[NAMES_BUILD_ID_CAPACITY];
    names_format_build_id(&module->module->build, build_id);
    uint64_t start = module->module->bias + segment->address;
    pprof__mapping__init(mapping);
    profile->mapping[profile->n_mapping++] = mapping;
    mapping->id = profile->n_mapping;
    mapping->memory_start = start & ~PAGE_MASK;
    mapping->memory_limit = (start + segment->size + PAGE_MASK) & ~PAGE_MASK;
    mapping->file_offset = segment->file_offset & ~PAGE_MASK;
    mapping->filename = dictionary_string(dictionary, module->path);
    mapping->build_id = dictionary_string(dictionary, build_id);
    /* Or pprof would try to name them itself, from whatever file has the path by then. */
    mapping->has_functions = true;
}

void locations_start(Pprof__Profile *profile, struct dictionary *dictionary,
                     struct snapshot *snapshot) {
    struct arena *arena = dictionary->arena;
    profile->location = ARENA_NEW(arena, Pprof__Location *, HASH_COUNT(snapshot->places));
    profile->mapping = ARENA_NEW(arena, Pprof__Mapping *,
                                 (size_t)HASH_COUNT(snapshot->modules) * MODULE_MAX_SEGMENTS);
    TABLE_FOR_EACH (struct snapshot_module, module, snapshot->modules) {
        module->first_mapping_id = profile->n_mapping + 1;
        for (size_t i = 0; i < module->module->segment_count; i++) {
            add_mapping(profile, dictionary, module, &module->module->segments[i]);
        }
    }
}

static const char *name_without_module(uint64_t frame) {
    switch (frame) {
    case FRAME_TRUNCATED:
        return "[truncated]";
    case FRAME_INCOMPLETE:
        return "[incomplete]";
    case FRAME_OVERFLOW:
        return "[overflow]";
    case FRAME_SIGNAL:
        return "[signal]";
    default:
        return "[generated code]";
    }
}

static uint64_t function_at(struct dictionary *dictionary, const struct snapshot_place *place) {
    if (place->name || !place->module) {
        return dictionary_function(dictionary,
                                   place->name ? place->name : name_without_module(place->frame));
    }
    char name[NAME_MAX + 24];
    text_format(name, sizeof name, "%.255s+0x%lx", text_base_name(place->module->path),
                frame_address(place->frame));
    return dictionary_function(dictionary, name);
}

static uint64_t mapping_at(const struct snapshot_module *module, uint64_t address) {
    for (size_t i = 0; i < module->module->segment_count; i++) {
        if (address - module->module->segments[i].address < module->module->segments[i].size) {
            return module->first_mapping_id + i;
        }
    }
    return 0;
}

static void add_location(Pprof__Profile *profile, struct dictionary *dictionary,
                         struct snapshot_place *place) {
    struct location *location = ARENA_NEW(dictionary->arena, struct location, 1);
    if (!location) {
        return;
    }
    pprof__line__init(&location->line);
    location->line.function_id = function_at(dictionary, place);
    location->lines[0] = &location->line;

    Pprof__Location *message = &location->message;
    pprof__location__init(message);
    profile->location[profile->n_location++] = message;
    place->location_id = message->id = profile->n_location;
    message->n_line = 1;
    message->line = location->lines;
    message->address = frame_address(place->frame);
    if (place->module) {
        message->mapping_id = mapping_at(place->module, message->address);
        message->address += place->module->module->bias;
    }
}

/* Those of the C++ library call malloc, so they are on the stack. */
static bool is_operator_new(const struct snapshot_place *place) {
    return place->name &&
           (strncmp(place->name, "_Znwm", 5) == 0 || strncmp(place->name, "_Znam", 5) == 0);
}

void locations_set_stack(Pprof__Profile *profile, struct dictionary *dictionary,
                         struct snapshot *snapshot, const struct site_reading *site,
                         Pprof__Sample *sample) {
    uint32_t first = 0;
    while (first + 1 < site->depth &&
           is_operator_new(snapshot_place(snapshot, site->frames[first]))) {
        first++;
    }
    sample->n_location_id = 0;
    for (uint32_t i = first; i < site->depth; i++) {
        struct snapshot_place *place = snapshot_place(snapshot, site->frames[i]);
        if (place->location_id == 0) {
            add_location(profile, dictionary, place);
        }
        sample->location_id[sample->n_location_id++] = place->location_id;
    }
}

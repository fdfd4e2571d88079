#include "profile/locations.h"

#include "base/frame.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/aliases.h"
#include "profile/names.h"
#include "profile/schema.h"

#include <limits.h>

#define PAGE_MASK (SYSTEM_SMALLEST_PAGE - 1)

/* Strict parsers refuse a whole file for one string that is not UTF-8. */
static const char *printable(struct arena *arena, const char *text) {
    const char *end = text;
    while (*end >= ' ' && *end <= '~') {
        end++;
    }
    size_t capacity = TEXT_ESCAPED_CAPACITY(strlen(text));
    char *escaped = *end ? ARENA_NEW(arena, char, capacity) : NULL;
    if (escaped) {
        text_escape(escaped, capacity, text);
    }
    return escaped ? escaped : text;
}

static void add_mapping(const struct locations *locations, const struct snapshot_module *module,
                        const struct module_segment *segment) {
    char build_id[NAMES_BUILD_ID_CAPACITY];
    names_format_build_id(&module->module->build, build_id);
    uint64_t start = module->module->bias + segment->address;
    const struct mapping mapping = {.start = start & ~PAGE_MASK,
                                    .limit = (start + segment->size + PAGE_MASK) & ~PAGE_MASK,
                                    .file_offset = segment->file_offset & ~PAGE_MASK,
                                    .path = printable(locations->snapshot->arena, module->path),
                                    .build_id = build_id,
                                    /* Without this, pprof would look for names itself, in whatever
                                       file has the path by then. */
                                    .has_functions = true};
    locations->sink->add_mapping(locations->sink, &mapping);
}

void locations_add_mappings(const struct locations *locations) {
    uint32_t count = 0;
    TABLE_FOR_EACH (struct snapshot_module, module, locations->snapshot->modules) {
        module->first_mapping = count;
        for (size_t i = 0; i < module->module->segment_count; i++, count++) {
            add_mapping(locations, module, &module->module->segments[i]);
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
    case FRAME_CGO:
        return "[cgo]";
    case FRAME_KERNEL:
        return KERNEL_FRAME;
    case FRAME_UNSAMPLED:
        return UNSAMPLED_FRAME;
    default:
        return frame_module(frame) == FRAME_NO_MODULE ? GENERATED_CODE : "[unknown]";
    }
}

static uint32_t mapping_at(const struct snapshot_module *module, uint64_t address) {
    for (uint32_t i = 0; i < module->module->segment_count; i++) {
        if (address - module->module->segments[i].address < module->module->segments[i].size) {
            return module->first_mapping + i;
        }
    }
    return PROFILE_NONE;
}

static void add_folded_comment(const struct locations *locations, const char *name,
                               uint32_t others) {
    size_t capacity = strlen(name) + sizeof ALIASES_FOLDED_COMMENT "=4294967295";
    char *comment = ARENA_NEW(locations->snapshot->arena, char, capacity);
    if (comment) {
        text_format(comment, capacity, ALIASES_FOLDED_COMMENT "%s=%u", name, others);
        locations->sink->add_comment(locations->sink, comment);
    }
}

/* The system name says what kind of frame it is. Being another than the name, it also keeps pprof
 * from taking <module> for a C++ template and cutting it away. */
static void add_script_location(struct locations *locations, struct snapshot_frame *known,
                                const char *prefix, struct source_frame source) {
    struct arena *arena = locations->snapshot->arena;
    struct line line = {printable(arena, *source.function ? source.function : "(anonymous)"), "",
                        printable(arena, source.file ? source.file : ""), source.line,
                        .function_start = source.first_line};
    size_t capacity = strlen(prefix) + strlen(line.function) + 1;
    char *system_name = ARENA_NEW(arena, char, capacity);
    if (system_name) {
        text_format(system_name, capacity, "%s%s", prefix, line.function);
        line.system_name = system_name;
    }
    struct sink_location location = {known->name ? known->frame : 0, PROFILE_NONE, 1, &line};
    locations->sink->add_location(locations->sink, &location);
    known->location = locations->count++;
}

static void add_native_location(struct locations *locations, struct snapshot_frame *known) {
    struct line line = {.function = known->name, .file = ""};
    struct sink_location location = {frame_address(known->frame), PROFILE_NONE, 1, &line,
                                     known->folded_with > 0};
    char offset[NAME_MAX + 24];
    if (!known->name && known->module) {
        text_format(offset, sizeof offset, "%.255s+0x%lx", text_base_name(known->module->path),
                    location.address);
        line.function = offset;
    } else if (!known->name) {
        line.function = name_without_module(known->frame);
    }
    /* pprof demangles a name only if it and the system name are the same. */
    line.system_name = line.function = printable(locations->snapshot->arena, line.function);
    if (known->module) {
        location.mapping = mapping_at(known->module, location.address);
        location.address += known->module->module->bias;
    }
    locations->sink->add_location(locations->sink, &location);
    if (location.folded) {
        add_folded_comment(locations, line.function, known->folded_with);
    }
    known->location = locations->count++;
}

void locations_add(struct locations *locations, struct snapshot_frame *known) {
    struct source_frame source = {known->name, known->file, known->line, known->line};
    if (frame_module(known->frame) == FRAME_RECORD_MODULE &&
        reader_source_frame(locations->snapshot->ledger, known->frame, &source)) {
        add_script_location(locations, known, PYTHON_NAME_PREFIX, source);
    } else if (!known->module && known->name) {
        add_script_location(locations, known, GENERATED_NAME_PREFIX, source);
    } else {
        add_native_location(locations, known);
    }
}

/* The C++ library's operators call malloc, so they are on the stack. */
static bool is_operator_new(const struct snapshot_frame *known) {
    return known->name &&
           (strncmp(known->name, "_Znwm", 5) == 0 || strncmp(known->name, "_Znam", 5) == 0);
}

void locations_of_stack(struct locations *locations, const struct listed_stack *stack,
                        struct sink_sample *sample) {
    struct snapshot_frame *const *frames = locations->snapshot->numbered_frames;
    uint32_t depth = stack->depth;
    while (depth > 1 && is_operator_new(frames[stack->frames[depth - 1]])) {
        depth--;
    }
    uint32_t kept = stack->kept < sample->depth ? stack->kept : sample->depth;
    uint32_t *end = locations->indexes + COUNT_OF(locations->indexes);
    for (uint32_t i = depth; i-- > kept;) {
        struct snapshot_frame *known = frames[stack->frames[i]];
        if (known->location == PROFILE_NONE) {
            locations_add(locations, known);
        }
        *(end - 1 - i) = known->location;
    }
    sample->locations = end - depth;
    sample->depth = depth;
    sample->shared = kept < depth ? kept : depth;
}

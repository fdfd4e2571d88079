#include "stacks/frame_names.h"

#include "base/frame.h"
#include "base/text.h"
#include "profile/locations.h"
#include "profile/names.h"
#include "profile/perf_map.h"
#include "profile/schema.h"
#include "support/temp.h"

/* One file, in the form that the library's naming takes. */
struct named_file {
    struct code_file *file;
    struct snapshot_module listed;
    double weight;
};

struct frame_names {
    struct arena arena;
    VECTOR(struct named_file) files; /* by their ids, less one */
    struct keyed numbers;
    VECTOR(struct snapshot_frame *) frames; /* by those numbers */
};

struct frame_names *frame_names_begin(const struct code_files *files) {
    struct frame_names *names = NEW(struct frame_names, 1);
    FOR_EACH (file, files->all) {
        VECTOR_PUSH(names->files, {*file, {(*file)->module.id, &(*file)->module, (*file)->path}});
    }
    return names;
}

static void add_frame(struct frame_names *names, struct named_file *named, uint64_t frame) {
    struct snapshot_frame *known = memory_from_arena(&names->arena, sizeof *known);
    *known = (struct snapshot_frame){frame};
    VECTOR_PUSH(names->frames, known);
    if (named) {
        bool is_generated = named->file->kind == CODE_GENERATED;
        known->frame = is_generated ? frame_address(frame) : frame;
        known->module = is_generated ? NULL : &named->listed;
        known->next_in_module = named->listed.frames;
        named->listed.frames = known;
        named->listed.frame_count++;
    }
}

void frame_names_expect(struct frame_names *names, const uint64_t *frames, size_t count,
                        double weight) {
    for (const uint64_t *frame = frames; frame < frames + count; frame++) {
        struct named_file *named =
            frame_has_module(*frame) ? &names->files.items[frame_module(*frame) - 1] : NULL;
        if (keyed_add(&names->numbers, frame, sizeof *frame) == names->frames.count) {
            add_frame(names, named, *frame);
        }
        if (named && *named->file->path == '/' && !strstr(named->file->path, ".so")) {
            named->weight += weight;
        }
    }
}

static void name_generated_code(struct arena *arena, const struct named_file *named) {
    struct snapshot snapshot = {arena};
    snapshot.summary.identity.pid = (uint32_t)named->file->own_pid;
    snapshot.summary.identity.started = named->file->started;
    for (struct snapshot_frame *known = named->listed.frames; known;
         known = known->next_in_module) {
        HASH_ADD(hh, snapshot.frames, frame, sizeof known->frame, known);
    }
    perf_map_name_frames(&snapshot, named->file->root);
}

static bool read_symbols(struct arena *arena, const struct named_file *named) {
    const struct code_file *file = named->file;
    struct snapshot_module kept = named->listed;
    kept.path = temp_format("/proc/self/fd/%d", file->descriptor);
    return names_resolve_module(&named->listed, &(struct names_view){file->root}, arena) ||
           (file->descriptor >= 0 && names_resolve_module(&kept, &(struct names_view){""}, arena));
}

/* A function without a symbol is called after its start, so that all its samples count together.
 * Returns false if the file's symbols could not be read. */
static bool name_file(struct arena *arena, const struct named_file *named) {
    struct code_file *file = named->file;
    bool is_vdso = strcmp(file->path, CODE_VDSO) == 0;
    bool is_named = is_vdso || (file->kind == CODE_ELF && read_symbols(arena, named));
    for (struct snapshot_frame *known = named->listed.frames; known;
         known = known->next_in_module) {
        uint64_t start = known->name ? 0 : code_file_function(file, frame_address(known->frame));
        if (is_vdso) {
            known->name = CODE_VDSO;
        } else if (start != 0) {
            known->name = temp_format("%s+0x%lx", text_base_name(file->path), start);
        }
    }
    return is_named;
}

static void list_module(struct snapshot *snapshot, struct named_file *named) {
    struct arena *arena = snapshot->arena;
    if (named->listed.frame_count > 0 && named->file->kind != CODE_GENERATED &&
        strcmp(named->file->path, CODE_VDSO) != 0) {
        HASH_ADD(hh, snapshot->modules, id, sizeof named->listed.id, &named->listed);
    } else {
        static const struct module unmapped;
        named->listed.module = &unmapped;
    }
}

static void add_locations(struct frame_names *names, struct profile_sink *sink) {
    struct snapshot snapshot = {&names->arena};
    struct named_file *program = names->files.items;
    FOR_EACH (named, names->files) {
        program = named->weight > program->weight ? named : program;
    }
    if (program) {
        list_module(&snapshot, program);
    }
    FOR_EACH (named, names->files) {
        if (named != program) {
            list_module(&snapshot, named);
        }
    }
    struct locations locations = {&snapshot, sink};
    locations_add_mappings(&locations);
    FOR_EACH (known, names->frames) {
        locations_add(&locations, *known);
    }
}

void frame_names_resolve(struct frame_names *names, struct profile_sink *sink) {
    const char *unnamed = NULL;
    size_t unnamed_count = 0;
    FOR_EACH (named, names->files) {
        if (named->file->kind == CODE_GENERATED) {
            name_generated_code(&names->arena, named);
        } else if (named->listed.frame_count > 0 && !name_file(&names->arena, named) &&
                   unnamed_count++ == 0) {
            unnamed = temp_printable(named->file->path);
        }
    }
    add_locations(names, sink);
    if (names->arena.failed) {
        memory_exhausted();
    }
    if (unnamed) {
        const char *more = unnamed_count > 1 ? temp_format(" and %zu more", unnamed_count - 1) : "";
        sink->add_comment(sink, temp_format(WARNING_PREFIX "no function names for %s%s: deleted, "
                                                           "replaced, or without any symbols",
                                            unnamed, more));
    }
}

uint32_t frame_names_location(const struct frame_names *names, uint64_t frame) {
    return names->frames.items[keyed_find(&names->numbers, &frame, sizeof frame)]->location;
}

void frame_names_free(struct frame_names *names) {
    arena_release(&names->arena);
    keyed_free(&names->numbers);
    free(names->files.items);
    free(names->frames.items);
    free(names);
}

#include "symbols/shared_file.h"

#include "support/error.h"
#include "symbols/debug_file.h"

#include <string.h>

struct link {
    const char *path; /* NULL if there is no link */
    const char *id;
};

/* Both forms of link have a path and then an id. `gap` bytes lie between the two. */
static struct link parse_link(struct slice bytes, size_t gap) {
    if (!bytes.start) {
        return (struct link){NULL, ""};
    }
    const char *path = temp_copy_bytes(bytes.start, bytes.size);
    return (struct link){path, debug_search_spell_id(slice_from(bytes, strlen(path) + 1 + gap))};
}

/* DWARF 5's form begins with a version and a flag, and gives the id's length in a byte. The shared
 * file has the same section, with the same id. */
static struct link standard_link(Elf *elf) {
    enum { VERSION_AND_FLAG = 3, LENGTH_OF_ID = 1 };
    return parse_link(slice_from(sections_read(elf, ".debug_sup"), VERSION_AND_FLAG), LENGTH_OF_ID);
}

static bool has_id(Elf *elf, const char *id) {
    struct link own = standard_link(elf);
    return strcmp(own.path && !*own.path ? own.id : debug_file_build_id(elf), id) == 0;
}

/* libdw refuses a file that has only strings, but not once it has an empty table of frames too. */
static Dwarf *begin_dwarf(struct shared_file *file) {
    static const uint8_t no_frames[4];
    if (sections_find(file->elf, ".debug_info", NULL)) {
        return file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    }
    const struct named_slice parts[] = {{".debug_str", sections_read(file->elf, ".debug_str")},
                                        {".debug_frame", {no_frames, sizeof no_frames}}};
    file->strings = sections_assemble(file->elf, parts, COUNT_OF(parts));
    return file->strings.dwarf;
}

/* Sets `trouble` if there is a file at the path that cannot be used. */
static Dwarf *try_path(struct shared_file *file, const char *path, const char *id,
                       const char **trouble) {
    Dwarf *dwarf = NULL;
    if (!(file->elf = elf_guard_open(path))) {
        return NULL;
    }
    if (!has_id(file->elf, id)) {
        *trouble =
            temp_format("%s is of another build. Give the right file with --debug-dir.", path);
    } else if (!sections_inflate(file->elf)) {
        *trouble = temp_format("%s cannot be used: %s", path, error_text());
    } else if (!(dwarf = begin_dwarf(file))) {
        *trouble = temp_format("%s is damaged. Get a new copy of the file.", path);
    }
    if (!dwarf) {
        shared_file_close(file);
    }
    return dwarf;
}

static path_vector places_of(const struct debug_origin *origin, struct link link) {
    path_vector places = {0};
    const char *root = origin->search->sysroot ? origin->search->sysroot : "";
    debug_search_add_places(origin, link.path, &places);
    FOR_EACH (directory, origin->search->directories) {
        VECTOR_PUSH(places, debug_search_path_by_id(*directory, link.id));
    }
    VECTOR_PUSH(places, debug_search_path_by_id(
                            temp_format("%s" DEBUG_SEARCH_SYSTEM_DIRECTORY, root), link.id));
    VECTOR_PUSH(places, debug_search_path_by_id(DEBUG_SEARCH_SYSTEM_DIRECTORY, link.id));
    return places;
}

bool shared_file_attach(struct shared_file *file, Dwarf *dwarf, const struct debug_origin *origin) {
    struct link link = parse_link(sections_read(dwarf_getelf(dwarf), ".gnu_debugaltlink"), 0);
    link = link.path ? link : standard_link(dwarf_getelf(dwarf));
    if (!link.path) {
        return true;
    }
    const char *trouble = temp_format("%s was not found. Give its directory with --debug-dir, "
                                      "or try --sysroot or DEBUGINFOD_URLS.",
                                      link.path);
    path_vector places = places_of(origin, link);
    Dwarf *shared = NULL;
    FOR_EACH (place, places) {
        shared = shared ? shared : try_path(file, *place, link.id, &trouble);
    }
    free(places.items);
    if (!shared &&
        !(shared = try_path(file, debug_search_download(link.id, link.path), link.id, &trouble))) {
        debug_search_warn("%s has no source lines or inlined frames: dwz moved part of its debug "
                          "information to a shared file, and %s",
                          origin->mapping->path, trouble);
        return false;
    }
    dwarf_setalt(dwarf, shared);
    return true;
}

void shared_file_close(struct shared_file *file) {
    sections_free_assembled(&file->strings);
    dwarf_end(file->dwarf);
    elf_guard_close(file->elf);
    *file = (struct shared_file){0};
}

#include "symbols/debug_file.h"

#include "base/clock.h"
#include "base/text.h"
#include "support/error.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>

struct lookup {
    const struct mapping *mapping;
    int64_t loaded;
    struct debug_file best;
    const char *link; /* from .gnu_debuglink */
    path_vector tried;
    const char *trouble; /* with a file whose DWARF cannot be read */
};

void debug_file_close(struct debug_file *file) {
    elf_guard_close(file->elf);
    free(file->path);
    *file = (struct debug_file){0};
}

const char *debug_file_build_id(Elf *elf) {
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? debug_search_spell_id((struct slice){bytes, (size_t)size}) : "";
}

static bool is_same_build(const struct lookup *lookup, Elf *elf, const char *path) {
    const char *wanted = lookup->mapping->build_id;
    const char *found = debug_file_build_id(elf);
    if (!*wanted && lookup->loaded == 0) {
        debug_search_warn("%s is not used: the profile has no build id and no date to check it by. "
                          "If it is the same file, go tool pprof -proto adds its names.",
                          path);
        return false;
    }
    if (!*wanted) {
        struct stat status;
        bool unchanged = stat(path, &status) == 0 &&
                         (int64_t)clock_nanoseconds(status.st_mtim) <= lookup->loaded;
        if (!unchanged) {
            debug_search_warn("%s is not used: it has changed since the profile, "
                              "which has no build id for it",
                              path);
        }
        return unchanged;
    }
    if (!text_same_word(found, wanted)) {
        debug_search_warn("%s is not used: its build id is %s, and the profile's is %s. "
                          "Give the right file with --debug-dir.",
                          path, *found ? found : "missing", wanted);
    }
    return text_same_word(found, wanted);
}

static bool has_readable_dwarf(struct lookup *lookup, Elf *elf, const char *path) {
    if (!sections_find(elf, ".debug_info", NULL)) {
        return false;
    }
    bool inflated = sections_inflate(elf);
    if (!inflated) {
        lookup->trouble =
            temp_format("%s gives no source lines or inlined frames: %s", path, error_text());
    }
    return inflated;
}

/* Returns true once there is DWARF. */
static bool try_path(struct lookup *lookup, const char *path) {
    FOR_EACH (tried, lookup->tried) {
        if (strcmp(*tried, path) == 0) {
            return false;
        }
    }
    VECTOR_PUSH(lookup->tried, path);
    Elf *elf = elf_guard_open(path);
    /* A server may give a .dwp file, which describes nothing by itself. */
    if (elf && !sections_find(elf, ".debug_cu_index", NULL) && is_same_build(lookup, elf, path)) {
        GElf_Word checksum;
        const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
        lookup->link = link ? temp_copy(link) : lookup->link;
        bool has_dwarf = has_readable_dwarf(lookup, elf, path);
        if (has_dwarf || (!lookup->best.elf && sections_find(elf, ".symtab", NULL))) {
            debug_file_close(&lookup->best);
            lookup->best = (struct debug_file){elf, memory_copy_text(path), has_dwarf};
            return has_dwarf;
        }
    }
    elf_guard_close(elf);
    return false;
}

static bool try_by_build_id(struct lookup *lookup, const char *directory) {
    return try_path(lookup, debug_search_path_by_id(directory, lookup->mapping->build_id));
}

static bool try_directory(struct lookup *lookup, const char *directory) {
    const char *path = lookup->mapping->path;
    return try_by_build_id(lookup, directory) ||
           try_path(lookup, temp_format("%s/%s", directory, text_base_name(path))) ||
           try_path(lookup, temp_format("%s/%s.debug", directory, text_base_name(path))) ||
           (lookup->link && try_path(lookup, temp_format("%s/%s", directory, lookup->link))) ||
           (lookup->link &&
            try_path(lookup, temp_format("%s%s%s", directory, debug_search_directory_of(path),
                                         lookup->link)));
}

static bool try_by_link(struct lookup *lookup, const char *root) {
    const char *directory = debug_search_directory_of(lookup->mapping->path);
    return lookup->link &&
           (try_path(lookup, temp_format("%s%s%s", root, directory, lookup->link)) ||
            try_path(lookup, temp_format("%s%s.debug/%s", root, directory, lookup->link)) ||
            try_path(lookup, temp_format("%s" DEBUG_SEARCH_SYSTEM_DIRECTORY "%s%s", root, directory,
                                         lookup->link)));
}

struct debug_file debug_file_find(const struct debug_search *search, const struct mapping *mapping,
                                  int64_t loaded) {
    struct lookup lookup = {.mapping = mapping, .loaded = loaded};
    const char *root = search->sysroot ? search->sysroot : "";
    bool done = try_path(&lookup, temp_format("%s%s", root, mapping->path)) || !*mapping->build_id;
    FOR_EACH (directory, search->directories) {
        done = done || try_directory(&lookup, *directory);
    }
    (void)(done ||
           try_by_build_id(&lookup, temp_format("%s" DEBUG_SEARCH_SYSTEM_DIRECTORY, root)) ||
           try_by_build_id(&lookup, DEBUG_SEARCH_SYSTEM_DIRECTORY) || try_by_link(&lookup, root) ||
           try_path(&lookup, debug_search_download(mapping->build_id, mapping->path)));
    if (lookup.trouble && !lookup.best.has_dwarf) {
        debug_search_warn("%s", lookup.trouble);
    }
    free(lookup.tried.items);
    return lookup.best;
}

#include "symbols/likely_file.h"

#include "base/text.h"
#include "profile/symbols.h"
#include "symbols/call_sites.h"
#include "symbols/debug_file.h"
#include "symbols/folded_code.h"

#include <string.h>

/* An unwinder that follows frame pointers can pick up addresses that are not return addresses. So
 * a file that has not changed since the dump may have one misfit among this many. */
#define ADDRESSES_FOR_A_MISFIT 8

struct opened {
    struct elf_file elf;
    const Elf64_Phdr *segments;
    struct arena arena;
    bool read_failed;
};

typedef VECTOR(uint32_t) index_vector;

struct finder {
    const struct debug_search *search;
    struct profile *profile;
    index_vector *witnesses; /* by mapping: its locations that must follow a call */
};

static bool open_file(struct opened *file, const char *path) {
    *file = (struct opened){0};
    if (elf_file_open(&file->elf, path, &file->arena, &file->read_failed) < 0) {
        arena_release(&file->arena);
        return false;
    }
    const Elf64_Ehdr *header = &file->elf.header;
    file->segments =
        elf_file_read(&file->elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    return true;
}

static void close_file(struct opened *file) {
    elf_file_close(&file->elf);
    arena_release(&file->arena);
}

static uint64_t offset_of(const struct profile *profile, const struct location *location) {
    const struct mapping *mapping = &profile->mappings.items[location->mapping];
    return location->address - mapping->start + mapping->file_offset;
}

static const Elf64_Phdr *code_segment_at(const struct opened *file, uint64_t offset) {
    for (size_t i = 0; file->segments && i < file->elf.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            offset - segment->p_offset < segment->p_filesz) {
            return segment;
        }
    }
    return NULL;
}

/* `offset` is that of the call's last byte. */
static bool has_call_at(const struct opened *file, uint64_t offset) {
    uint8_t code[CALL_SITES_LONGEST];
    return code_segment_at(file, offset) &&
           elf_file_read_into(&file->elf, code, sizeof code, offset + 1 - sizeof code) ==
               sizeof code &&
           call_sites_end_with_call(file->elf.header.e_machine, code);
}

/* The way back from a signal handler or a fiber leads into libc, or on Arm into the vDSO. */
static bool holds_trampolines(const char *path) {
    const char *name = text_base_name(path);
    return text_after_prefix(name, "libc.so") || text_after_prefix(name, "libc-2.") ||
           text_after_prefix(name, "libpthread") || strcmp(name, "[vdso]") == 0;
}

/* Two kinds of frame follow no call: the outermost, if it is a fiber's entry, and one that a signal
 * interrupted. That one lies just outside a single frame of libc. */
static void find_witnesses(struct finder *finder) {
    const struct profile *profile = finder->profile;
    bool *in_libc = NEW(bool, profile->locations.count);
    bool *listed = NEW(bool, profile->locations.count);
    for (size_t i = 0; i < profile->locations.count; i++) {
        uint32_t mapping = profile->locations.items[i].mapping;
        listed[i] = mapping == PROFILE_NONE;
        in_libc[i] = !listed[i] && holds_trampolines(profile->mappings.items[mapping].path);
    }
    FOR_EACH (sample, profile->samples) {
        uint32_t depth = sample->depth > 1 ? sample->depth - 1 : sample->depth;
        for (uint32_t i = 0; i < depth; i++) {
            const uint32_t *frame = &profile->stacks.items[sample->first_location + i];
            bool interrupted =
                i >= 2 && !in_libc[frame[0]] && in_libc[frame[-1]] && !in_libc[frame[-2]];
            if (!listed[*frame] && !interrupted) {
                listed[*frame] = true;
                VECTOR_PUSH(finder->witnesses[profile->locations.items[*frame].mapping], *frame);
            }
        }
    }
    free(in_libc);
    free(listed);
}

static bool fits(const struct finder *finder, uint32_t index, const char *path,
                 const char **trouble) {
    const struct profile *profile = finder->profile;
    struct opened file;
    if (!open_file(&file, path)) {
        return false;
    }
    size_t count = finder->witnesses[index].count;
    size_t misfits = 0;
    FOR_EACH (witness, finder->witnesses[index]) {
        misfits += !has_call_at(&file, offset_of(profile, &profile->locations.items[*witness]));
    }
    bool is_newer = profile->header.time > 0 && file.elf.modified > (uint64_t)profile->header.time;
    close_file(&file);
    size_t allowed = holds_trampolines(profile->mappings.items[index].path) ? count / 2
                     : is_newer                                             ? 0
                                : count / ADDRESSES_FOR_A_MISFIT;
    if (misfits > allowed) {
        *trouble = temp_format("%s is not used: it is another build, in which the dump's addresses "
                               "do not follow calls",
                               path);
    } else if (is_newer) {
        debug_search_warn("%s is newer than the dump. Its calls are where the dump has them, "
                          "but if it was rebuilt, names and lines may be wrong.",
                          path);
    }
    return misfits <= allowed;
}

static const char *find(const struct finder *finder, uint32_t index) {
    struct mapping *mapping = &finder->profile->mappings.items[index];
    const struct debug_search *search = finder->search;
    const char *trouble = NULL;
    const char *own = temp_format("%s%s", search->sysroot ? search->sysroot : "", mapping->path);
    /* A file that the user has pointed out is likelier than one that merely has the path. */
    for (size_t i = 0; i <= search->directories.count; i++) {
        const char *path =
            i < search->directories.count
                ? temp_format("%s/%s", search->directories.items[i], text_base_name(mapping->path))
                : own;
        Elf *elf = fits(finder, index, path, &trouble) ? elf_guard_open(path) : NULL;
        if (elf) {
            mapping->build_id = profile_own_string(finder->profile, debug_file_build_id(elf));
            elf_guard_close(elf);
            return path;
        }
    }
    debug_search_warn(
        "%s, so its frames have no names. Give the right file with --debug-dir or --sysroot.",
        trouble ? trouble : temp_format("%s is missing or unreadable", own));
    return NULL;
}

const char **likely_file_find_all(const struct debug_search *search, struct profile *profile) {
    size_t count = profile->mappings.count;
    const char **paths = NEW(const char *, count);
    bool *is_used = NEW(bool, count);
    struct finder finder = {search, profile, NEW(index_vector, count)};
    find_witnesses(&finder);
    FOR_EACH (location, profile->locations) {
        if (location->mapping != PROFILE_NONE) {
            is_used[location->mapping] = true;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct mapping *mapping = &profile->mappings.items[i];
        if (is_used[i] && !*mapping->build_id && !mapping->has_lines && mapping->path[0] == '/') {
            paths[i] = find(&finder, i);
        }
        free(finder.witnesses[i].items);
    }
    free(finder.witnesses);
    free(is_used);
    return paths;
}

void likely_file_add_exported_names(struct profile *profile, uint32_t mapping, const char *path) {
    struct opened file;
    if (!open_file(&file, path)) {
        return;
    }
    const char **names = NEW(const char *, profile->locations.count);
    uint32_t *folded_with = NEW(uint32_t, profile->locations.count);
    VECTOR(struct symbol_query) queries = {0};
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct location *location = &profile->locations.items[i];
        bool wanted = location->mapping == mapping && location->line_count == 0;
        uint64_t offset = wanted ? offset_of(profile, location) : 0;
        const Elf64_Phdr *segment = wanted ? code_segment_at(&file, offset) : NULL;
        if (segment) {
            VECTOR_PUSH(queries, {offset - segment->p_offset + segment->p_vaddr, &names[i],
                                  &folded_with[i]});
        }
    }
    if (queries.count > 0) {
        symbols_sort(queries.items, queries.count);
        symbols_look_up(&file.elf, SHT_DYNSYM, queries.items, queries.count);
    }
    for (size_t i = 0; i < profile->locations.count; i++) {
        if (names[i]) {
            struct location *location = &profile->locations.items[i];
            location->first_line = (uint32_t)profile->lines.count;
            location->line_count = 1;
            VECTOR_PUSH(profile->lines,
                        profile_own_line(profile, (struct line){names[i], names[i]}));
            folded_code_record(profile, location, folded_with[i]);
        }
    }
    free(queries.items);
    free(folded_with);
    free(names);
    close_file(&file);
}

#include "symbols/debug_file.h"

#include "base/clock.h"
#include "base/text.h"
#include "support/error.h"
#include "support/progress.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"

struct lookup {
    const struct mapping *mapping;
    int64_t loaded;
    struct debug_file best;
    const char *link; /* from .gnu_debuglink */
    VECTOR(const char *) tried;
};

void debug_file_close(struct debug_file *file) {
    if (file->elf) {
        elf_end(file->elf);
        close(file->descriptor);
        file->elf = NULL;
    }
}

static bool has_section(Elf *elf, const char *wanted) {
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0) {
        return false;
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
                               ? elf_strptr(elf, names, header.sh_name)
                               : NULL;
        if (name && strcmp(name, wanted) == 0) {
            return true;
        }
    }
    return false;
}

static const char *build_id_of(Elf *elf) {
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    char text[2 * 64 + 1] = "";
    for (ssize_t i = 0; i < size && i < 64; i++) {
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    }
    return temp_copy(text);
}

static bool is_same_build(const struct lookup *lookup, Elf *elf, const struct stat *status,
                          const char *path) {
    const char *wanted = lookup->mapping->build_id;
    const char *found = build_id_of(elf);
    if (!*wanted && lookup->loaded == 0) {
        error_warn("%s is not used: the profile has no build id and no date to check it by. "
                   "If it is the same file, go tool pprof -proto adds its names.",
                   path);
        return false;
    }
    if (!*wanted) {
        bool unchanged = (int64_t)clock_nanoseconds(status->st_mtim) <= lookup->loaded;
        if (!unchanged) {
            error_warn("%s is not used: it has changed since the profile, "
                       "which has no build id for it",
                       path);
        }
        return unchanged;
    }
    if (!text_same_word(found, wanted)) {
        error_warn("%s is not used: its build id is %s, and the profile's is %s. "
                   "Give the right file with --debug-dir.",
                   path, *found ? found : "missing", wanted);
    }
    return text_same_word(found, wanted);
}

/* Takes over the descriptor. Returns true once there is DWARF. */
static bool try_descriptor(struct lookup *lookup, int descriptor, const char *path) {
    struct stat status;
    if (descriptor < 0) {
        return false;
    }
    struct debug_file file = {.descriptor = descriptor};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(file.elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL))) {
        close(descriptor);
        return false;
    }
    if (elf_kind(file.elf) == ELF_K_ELF && is_same_build(lookup, file.elf, &status, path)) {
        GElf_Word checksum;
        const char *link = dwelf_elf_gnu_debuglink(file.elf, &checksum);
        lookup->link = link ? temp_copy(link) : lookup->link;
        file.has_dwarf =
            has_section(file.elf, ".debug_info") || has_section(file.elf, ".zdebug_info");
        if (file.has_dwarf || (!lookup->best.elf && has_section(file.elf, ".symtab"))) {
            debug_file_close(&lookup->best);
            lookup->best = file;
            return file.has_dwarf;
        }
    }
    debug_file_close(&file);
    return false;
}

static bool try_path(struct lookup *lookup, const char *path) {
    FOR_EACH (tried, lookup->tried) {
        if (strcmp(*tried, path) == 0) {
            return false;
        }
    }
    VECTOR_PUSH(lookup->tried, path);
    return try_descriptor(lookup, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), path);
}

static bool is_hexadecimal(const char *id) {
    return strlen(id) > 2 && id[strspn(id, "0123456789abcdefABCDEF")] == '\0';
}

static bool try_by_build_id(struct lookup *lookup, const char *directory) {
    const char *id = lookup->mapping->build_id;
    return is_hexadecimal(id) &&
           try_path(lookup, temp_format("%s/.build-id/%.2s/%s.debug", directory, id, id + 2));
}

static const char *directory_of(const char *path) {
    return temp_copy_bytes(path, (size_t)text_directory_length(path));
}

static bool try_directory(struct lookup *lookup, const char *directory) {
    const char *path = lookup->mapping->path;
    return try_by_build_id(lookup, directory) ||
           try_path(lookup, temp_format("%s/%s", directory, text_base_name(path))) ||
           try_path(lookup, temp_format("%s/%s.debug", directory, text_base_name(path))) ||
           (lookup->link && try_path(lookup, temp_format("%s/%s", directory, lookup->link))) ||
           (lookup->link &&
            try_path(lookup, temp_format("%s%s%s", directory, directory_of(path), lookup->link)));
}

static bool try_by_link(struct lookup *lookup, const char *root) {
    const char *directory = directory_of(lookup->mapping->path);
    return lookup->link &&
           (try_path(lookup, temp_format("%s%s%s", root, directory, lookup->link)) ||
            try_path(lookup, temp_format("%s%s.debug/%s", root, directory, lookup->link)) ||
            try_path(lookup,
                     temp_format("%s" SYSTEM_DIRECTORY "%s%s", root, directory, lookup->link)));
}

/* libdebuginfod is loaded only on demand: with curl behind it, it takes longer to load than most
 * commands take to run. */
static bool try_debuginfod(struct lookup *lookup) {
    static int (*find)(void *client, const char *id, int size, char **path);
    static void *client;
    static bool tried;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !is_hexadecimal(lookup->mapping->build_id)) {
        return false;
    }
    if (!tried) {
        tried = true;
        void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
        void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
        find = library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
        if (!begin || !find || !(client = begin())) {
            error_warn("DEBUGINFOD_URLS is ignored: libdebuginfod.so.1 is not installed");
        }
    }
    progress_show("Asking debuginfod for", lookup->mapping->path, 0, 0);
    return client && try_descriptor(lookup, find(client, lookup->mapping->build_id, 0, NULL),
                                    temp_format("debuginfod's %s", lookup->mapping->path));
}

struct debug_file debug_file_find(const struct debug_search *search, const struct mapping *mapping,
                                  int64_t loaded) {
    elf_version(EV_CURRENT);
    struct lookup lookup = {.mapping = mapping, .loaded = loaded};
    const char *root = search->sysroot ? search->sysroot : "";
    bool done = try_path(&lookup, temp_format("%s%s", root, mapping->path)) || !*mapping->build_id;
    FOR_EACH (directory, search->directories) {
        done = done || try_directory(&lookup, *directory);
    }
    (void)(done || try_by_build_id(&lookup, temp_format("%s" SYSTEM_DIRECTORY, root)) ||
           try_by_build_id(&lookup, SYSTEM_DIRECTORY) || try_by_link(&lookup, root) ||
           try_debuginfod(&lookup));
    free(lookup.tried.items);
    return lookup.best;
}

#include "attach/cargo.h"

#include "base/system.h"
#include "base/text.h"
#include "ledger/attach_format.h"
#include "supervise/launch.h"
#include "support/error.h"
#include "support/temp.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* Since this version, libc itself has dlopen and the threads. */
#define OLDEST_GLIBC_MINOR 34

static bool is_glibcs(const char *name) {
    static const char *const beginnings[] = {"libc.so",  "ld-linux", "libpthread.so",
                                             "libdl.so", "libm.so",  "librt.so"};
    bool is = false;
    for (size_t i = 0; i < COUNT_OF(beginnings); i++) {
        is |= text_after_prefix(name, beginnings[i]) != NULL;
    }
    return is;
}

static size_t index_of(const struct cargo *cargo, const char *name) {
    size_t index = 0;
    while (index < cargo->count && strcmp(cargo->files[index].name, name) != 0) {
        index++;
    }
    return index;
}

static bool add_name(struct cargo *cargo, const char *name) {
    return is_glibcs(name) || index_of(cargo, name) < cargo->count ||
           (cargo->count < CARGO_MOST_FILES &&
            text_format(cargo->files[cargo->count++].name, sizeof cargo->files->name, "%s", name));
}

/* Adds the names of the libraries that the file needs. */
static bool read_tables(struct cargo *cargo, struct cargo_file *file, Elf *elf) {
    GElf_Shdr header;
    GElf_Shdr names = {0};
    bool fits = true;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC ||
            !gelf_getshdr(elf_getscn(elf, header.sh_link), &names)) {
            continue;
        }
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            fits &= !name || add_name(cargo, name);
        }
    }
    size_t loaded = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        size_t end = segment.p_type == PT_LOAD ? segment.p_offset + segment.p_filesz : 0;
        loaded = end > loaded ? end : loaded;
    }
    file->names_start = names.sh_offset;
    file->names_end = names.sh_offset + names.sh_size;
    bool is_whole = names.sh_size > 0 && file->names_end <= loaded && loaded <= file->bytes.count &&
                    file->bytes.items[file->names_end - 1] == '\0';
    file->bytes.count = loaded;
    return fits && is_whole;
}

static void note_glibc(struct cargo *cargo, const struct cargo_file *file) {
    const char *names = (const char *)file->bytes.items;
    for (size_t at = file->names_start; at < file->names_end; at += strlen(names + at) + 1) {
        const char *digits = text_after_prefix(names + at, "GLIBC_2.");
        unsigned minor = digits ? (unsigned)strtoul(digits, NULL, 10) : 0;
        cargo->glibc_minor = minor > cargo->glibc_minor ? minor : cargo->glibc_minor;
    }
}

static bool load_file(struct cargo *cargo, struct cargo_file *file, const char *path) {
    if (!path || !(file_read(path, &file->bytes) || FAIL_IN(path))) {
        return false;
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file->bytes.items, file->bytes.count);
    bool is_read = elf && read_tables(cargo, file, elf);
    elf_end(elf);
    if (is_read) {
        note_glibc(cargo, file);
    }
    return is_read || FAIL("%s: is damaged. Install it again.", path);
}

/* Our own loader knows best where a library is. */
static const char *find_dependency(const char *name) {
    void *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) {
        error_record(ATTACH_LIBRARY " needs %s. Install that.", dlerror());
        return NULL;
    }
    const char *path = temp_copy(map->l_name);
    dlclose(handle);
    return path;
}

bool cargo_load(struct cargo *cargo) {
    *cargo = (struct cargo){{{ATTACH_LIBRARY}}, 1, OLDEST_GLIBC_MINOR};
    bool is_loaded = load_file(cargo, cargo->files, launch_find_library(ATTACH_LIBRARY));
    for (size_t i = 1; is_loaded && i < cargo->count; i++) {
        is_loaded = load_file(cargo, &cargo->files[i], find_dependency(cargo->files[i].name));
    }
    return is_loaded;
}

static int write_file(const struct cargo *cargo, const struct cargo_file *file, int target,
                      const int *descriptors) {
    char *bytes = memcpy(NEW(char, file->bytes.count), file->bytes.items, file->bytes.count);
    for (size_t at = file->names_start, size; at < file->names_end; at += size) {
        size = strlen(bytes + at) + 1;
        size_t index = index_of(cargo, bytes + at);
        if (index < cargo->count) {
            text_format(bytes + at, size, "%d", descriptors[index]);
        }
    }
    int error = system_write(target, bytes, file->bytes.count);
    free(bytes);
    return -error;
}

bool cargo_deliver(const struct cargo *cargo, pid_t thread, const int *descriptors) {
    int error = 0;
    for (size_t i = 0; error == 0 && i < cargo->count; i++) {
        int target =
            open(temp_format("/proc/%d/fd/%d", thread, descriptors[i]), O_WRONLY | O_CLOEXEC);
        error = target < 0 ? errno : write_file(cargo, &cargo->files[i], target, descriptors);
        if (target >= 0) {
            close(target);
        }
    }
    return error == 0 || FAIL("the library cannot be handed to it: %s.", strerror(error));
}

void cargo_free(struct cargo *cargo) {
    for (size_t i = 0; i < cargo->count; i++) {
        free(cargo->files[i].bytes.items);
    }
}

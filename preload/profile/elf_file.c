#include "profile/elf_file.h"

#include "base/clock.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* This limits the size of anything that is read whole: headers, notes, section names. */
#define LARGEST_PIECE ((uint64_t)8 << 20)

ssize_t elf_file_read_into(const struct elf_file *file, void *buffer, size_t size,
                           uint64_t offset) {
    ssize_t result = system_read_at(file->descriptor, buffer, size, offset);
    *file->read_failed |= result < 0;
    return result;
}

void *elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size) {
    if (size > LARGEST_PIECE || offset > file->size || size > file->size - offset) {
        return NULL;
    }
    void *bytes = arena_allocate(file->arena, 1, size + 1);
    return bytes && elf_file_read_into(file, bytes, size, offset) == (ssize_t)size ? bytes : NULL;
}

static bool read_headers(struct elf_file *file) {
    struct stat status;
    Elf64_Ehdr *header = &file->header;
    if (system_stat_descriptor(file->descriptor, &status) < 0 || !S_ISREG(status.st_mode) ||
        elf_file_read_into(file, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64) {
        return false;
    }
    file->size = (uint64_t)status.st_size;
    file->modified = clock_nanoseconds(status.st_mtim);
    file->sections = elf_file_read(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    file->section_count = file->sections ? header->e_shnum : 0;
    return true;
}

int elf_file_open(struct elf_file *file, const char *path, struct arena *arena, bool *read_failed) {
    /* The file is opened non-blocking, in case a pipe has taken the name. */
    *file =
        (struct elf_file){.descriptor = system_open(path, O_RDONLY | O_NONBLOCK), .arena = arena};
    file->read_failed = read_failed;
    if (file->descriptor < 0) {
        return file->descriptor;
    }
    if (!read_headers(file)) {
        elf_file_close(file);
        return -ENOEXEC;
    }
    return 0;
}

void elf_file_close(struct elf_file *file) {
    system_close(file->descriptor);
    file->descriptor = -1;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, uint32_t type) {
    for (size_t i = 0; i < file->section_count; i++) {
        if (file->sections[i].sh_type == type && file->sections[i].sh_size > 0) {
            return &file->sections[i];
        }
    }
    return NULL;
}

const Elf64_Shdr *elf_file_named_section(const struct elf_file *file, const char *name) {
    if (file->header.e_shstrndx >= file->section_count) {
        return NULL;
    }
    const Elf64_Shdr *table = &file->sections[file->header.e_shstrndx];
    const char *names = elf_file_read(file, table->sh_offset, table->sh_size);
    for (size_t i = 0; names && i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_type != SHT_NOBITS && section->sh_name < table->sh_size &&
            strcmp(names + section->sh_name, name) == 0) {
            return section;
        }
    }
    return NULL;
}

/* Reads the build id from the sections, since the segments of a debug file point at what was left
 * out of it. */
static bool read_build_id(const struct elf_file *file, struct module_build *build) {
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_type == SHT_NOTE && (section->sh_flags & SHF_ALLOC)) {
            const void *notes = elf_file_read(file, section->sh_offset, section->sh_size);
            if (notes &&
                module_find_build_id(build, notes, section->sh_size, section->sh_addralign)) {
                return true;
            }
        }
    }
    return false;
}

static uint64_t read_fingerprint(const struct elf_file *file) {
    size_t count = file->header.e_phnum;
    const Elf64_Phdr *headers = elf_file_read(file, file->header.e_phoff, count * sizeof *headers);
    const void *table = NULL;
    uint64_t size = 0;
    for (size_t i = 0; headers && !table && i < count; i++) {
        if (headers[i].p_type == PT_GNU_EH_FRAME) {
            size = headers[i].p_filesz;
            size = size < MODULE_FINGERPRINT_BYTES ? size : MODULE_FINGERPRINT_BYTES;
            table = elf_file_read(file, headers[i].p_offset, size);
        }
    }
    return headers ? module_fingerprint(headers, count, table, table ? size : 0) : 0;
}

bool elf_file_matches(const struct elf_file *file, const struct module *module) {
    struct module_build build = {0};
    if (!read_build_id(file, &build)) {
        /* A rebuild that only renames functions has the same fingerprint, but a later date. */
        if (file->modified > module->first_seen) {
            return false;
        }
        build.fingerprint = read_fingerprint(file);
    }
    return module_same_build(&build, &module->build);
}

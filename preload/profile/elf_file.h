/* An ELF file on disk, of which nothing is trusted. It is read, never mapped, because a mapped
 * file that shrinks raises SIGBUS. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_ELF_FILE_H
#define HEAPPROF_PROFILE_ELF_FILE_H

#include "base/arena.h"
#include "base/module.h"

#include <sys/types.h>

struct elf_file {
    int descriptor;
    uint64_t size;
    uint64_t modified; /* calendar nanoseconds */
    Elf64_Ehdr header;
    const Elf64_Shdr *sections;
    size_t section_count;
    struct arena *arena;
    bool
        *read_failed; /* set when the system fails a read, so a name may be missing for no reason */
};

/* Returns 0 or a negative errno. After a success the caller closes the file. */
int elf_file_open(struct elf_file *file, const char *path, struct arena *arena, bool *read_failed);
void elf_file_close(struct elf_file *file);

/* Reads from the file as system_read_at does. */
ssize_t elf_file_read_into(const struct elf_file *file, void *buffer, size_t size, uint64_t offset);
/* Returns a copy of these bytes in the arena, followed by a zero, or NULL if the file lacks
 * them. */
void *elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size);

/* These return the first section of this type or name that has contents, or NULL. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, uint32_t type);
const Elf64_Shdr *elf_file_named_section(const struct elf_file *file, const char *name);

/* Returns whether this is the file that the module was loaded from, or that file's debug half. */
bool elf_file_matches(const struct elf_file *file, const struct module *module);

#endif

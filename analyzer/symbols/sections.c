#include "symbols/sections.h"

#include "support/error.h"
#include "support/memory.h"

#include <gelf.h>
#include <string.h>

/* This is ELFCOMPRESS_ZSTD, which older headers lack. */
#define COMPRESSED_WITH_ZSTD 2

struct slice slice_part(struct slice whole, uint64_t offset, uint64_t size) {
    return whole.start && offset <= whole.size && size <= whole.size - offset
               ? (struct slice){whole.start + offset, size}
               : (struct slice){0};
}

struct slice slice_from(struct slice whole, uint64_t offset) {
    return slice_part(whole, offset, whole.size - offset);
}

uint64_t slice_number(struct slice whole, uint64_t offset, size_t size) {
    struct slice bytes = slice_part(whole, offset, size);
    uint64_t number = 0;
    for (size_t i = bytes.size; i-- > 0;) {
        number = number << 8 | bytes.start[i];
    }
    return number;
}

/* A section without contents counts as having no name. */
static const char *name_of(Elf *elf, Elf_Scn *section, GElf_Shdr *header) {
    size_t names;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, header) &&
                               header->sh_type != SHT_NOBITS
                           ? elf_strptr(elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

/* The older way to compress a section renames it from .debug_info to .zdebug_info. */
static bool is_renamed_for_compression(const char *name) {
    return strncmp(name, ".zdebug_", strlen(".zdebug_")) == 0;
}

Elf_Scn *sections_find(Elf *elf, const char *name, Elf_Scn *after) {
    while ((after = elf_nextscn(elf, after))) {
        GElf_Shdr header;
        const char *found = name_of(elf, after, &header);
        if (is_renamed_for_compression(found) ? strcmp(found + 2, name + 1) == 0
                                              : strcmp(found, name) == 0) {
            break;
        }
    }
    return after;
}

struct slice sections_contents(Elf_Scn *section) {
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? (struct slice){data->d_buf, data->d_size} : (struct slice){0};
}

struct slice sections_read(Elf *elf, const char *name) {
    return sections_contents(sections_find(elf, name, NULL));
}

bool sections_inflate(Elf *elf) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        const char *name = name_of(elf, section, &header);
        if (is_renamed_for_compression(name) && elf_compress_gnu(section, 0, 0) < 0) {
            return FAIL("its section %s is damaged. Get a new copy of the file.", name);
        }
        if (strncmp(name, ".debug_", strlen(".debug_")) != 0 ||
            !(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) >= 0) {
            continue;
        }
        return gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_WITH_ZSTD
                   ? FAIL(
                         "its debug sections are compressed with zstd, which this system's libdw cannot read. "
                         "Run objcopy --decompress-debug-sections on it.")
                   : FAIL(
                         "its section %s is damaged, or compressed in an unknown way. Get a new copy of the file.",
                         name);
    }
    return true;
}

static bool add_section(Elf *elf, size_t name, uint32_t type, struct slice contents) {
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;
    if (!data) {
        return false;
    }
    data->d_buf = (void *)contents.start;
    data->d_size = contents.size;
    return gelf_update_shdr(
        section,
        &(GElf_Shdr){.sh_name = (uint32_t)name, .sh_type = type, .sh_size = contents.size});
}

struct assembled_dwarf sections_assemble(Elf *model, const struct named_slice *parts,
                                         size_t count) {
    size_t names_size = 1;
    for (size_t i = 0; i < count; i++) {
        names_size += strlen(parts[i].name) + 1;
    }
    struct assembled_dwarf result = {.elf = elf_clone(model, ELF_C_EMPTY),
                                     .names = NEW(char, names_size)};
    GElf_Ehdr header;
    bool whole = result.elf && gelf_getehdr(model, &header) &&
                 gelf_newehdr(result.elf, gelf_getclass(model)) &&
                 add_section(result.elf, 0, SHT_STRTAB,
                             (struct slice){(const uint8_t *)result.names, names_size});
    header.e_shstrndx = 1;
    whole = whole && gelf_update_ehdr(result.elf, &header);
    char *name = result.names + 1;
    for (size_t i = 0; whole && i < count; i++) {
        whole =
            add_section(result.elf, (size_t)(name - result.names), SHT_PROGBITS, parts[i].contents);
        name = stpcpy(name, parts[i].name) + 1;
    }
    result.dwarf = whole ? dwarf_begin_elf(result.elf, DWARF_C_READ, NULL) : NULL;
    return result;
}

void sections_free_assembled(struct assembled_dwarf *assembled) {
    dwarf_end(assembled->dwarf);
    elf_end(assembled->elf);
    free(assembled->names);
    *assembled = (struct assembled_dwarf){0};
}

#include "target/link_map.h"

#include "base/system.h"
#include "support/temp.h"

#include <fcntl.h>
#include <libelf.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* These end the walk of a list or a table that is damaged. */
#define MOST_OBJECTS 4096
#define MOST_DYNAMIC_ENTRIES 4096
#define LONGEST_CHAIN 4096
#define LONGEST_NAME 128

#define PEEK(memory, address, value)                                                               \
    (system_read_at(memory, &(value), sizeof(value), address) == sizeof(value))

uint64_t link_map_auxiliary_value(pid_t pid, uint64_t type) {
    Elf64_auxv_t entries[64] = {0};
    int descriptor = open(temp_format("/proc/%d/auxv", pid), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        system_read_at(descriptor, entries, sizeof entries, 0);
        close(descriptor);
    }
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i].a_type == type) {
            return entries[i].a_un.a_val;
        }
    }
    return 0;
}

static uint32_t word_at(int memory, uint64_t table, uint64_t index) {
    uint32_t word;
    return PEEK(memory, table + index * sizeof word, word) ? word : 0;
}

static const char *string_at(int memory, uint64_t address) {
    char bytes[PATH_MAX] = "";
    system_read_at(memory, bytes, sizeof bytes, address);
    return temp_copy_bytes(bytes, sizeof bytes);
}

/* Returns the address of the table that the dynamic section gives under this tag, or 0. */
static uint64_t find_table(int memory, const struct loaded_object *object, int64_t tag) {
    Elf64_Dyn entry;
    for (size_t i = 0;
         i < MOST_DYNAMIC_ENTRIES &&
         PEEK(memory, object->dynamic_section + i * sizeof entry, entry) && entry.d_tag != DT_NULL;
         i++) {
        if (entry.d_tag == tag) {
            /* The loader has added the bias already, unless the section is read-only. */
            return entry.d_un.d_ptr + (entry.d_un.d_ptr < object->bias ? object->bias : 0);
        }
    }
    return 0;
}

struct symbol_search {
    int memory;
    const char *name;
    uint64_t symbols, names;
    Elf64_Sym *found;
};

static bool is_match(const struct symbol_search *search, uint32_t index) {
    Elf64_Sym *symbol = search->found;
    char name[LONGEST_NAME];
    size_t size = strlen(search->name) + 1;
    return size <= sizeof name &&
           PEEK(search->memory, search->symbols + index * sizeof *symbol, *symbol) &&
           symbol->st_shndx != SHN_UNDEF &&
           system_read_at(search->memory, name, size, search->names + symbol->st_name) ==
               (ssize_t)size &&
           memcmp(name, search->name, size) == 0;
}

static bool search_gnu_table(const struct symbol_search *search, uint64_t table) {
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } header;
    if (!PEEK(search->memory, table, header) || header.buckets == 0) {
        return false;
    }
    uint64_t buckets = table + sizeof header + header.filter_words * sizeof(uint64_t);
    uint32_t index = word_at(search->memory, buckets, elf_gnu_hash(search->name) % header.buckets);
    for (int step = 0; index != 0 && step < LONGEST_CHAIN; step++) {
        if (is_match(search, index)) {
            return true;
        }
        bool is_last =
            word_at(search->memory, buckets, header.buckets + index - header.first_symbol) & 1;
        index = is_last ? 0 : index + 1;
    }
    return false;
}

static bool search_old_table(const struct symbol_search *search, uint64_t table) {
    uint64_t buckets = word_at(search->memory, table, 0);
    uint32_t index =
        buckets > 0 ? word_at(search->memory, table, 2 + elf_hash(search->name) % buckets) : 0;
    for (int step = 0; index != 0 && step < LONGEST_CHAIN; step++) {
        if (is_match(search, index)) {
            return true;
        }
        index = word_at(search->memory, table, 2 + buckets + index);
    }
    return false;
}

bool link_map_find_entry(int memory, const struct loaded_object *object, const char *name,
                         Elf64_Sym *symbol) {
    const struct symbol_search search = {memory, name, find_table(memory, object, DT_SYMTAB),
                                         find_table(memory, object, DT_STRTAB), symbol};
    uint64_t table = find_table(memory, object, DT_GNU_HASH);
    return table ? search_gnu_table(&search, table)
                 : search_old_table(&search, find_table(memory, object, DT_HASH));
}

uint64_t link_map_find_symbol(int memory, const struct loaded_object *object, const char *name) {
    Elf64_Sym symbol;
    return link_map_find_entry(memory, object, name, &symbol) && symbol.st_value != 0
               ? object->bias + symbol.st_value
               : 0;
}

static struct loaded_object find_loader(pid_t pid, int memory) {
    struct loaded_object loader = {"", link_map_auxiliary_value(pid, AT_BASE)};
    if (loader.bias == 0) {
        /* The loader may have been run as the program. Its headers are in its first page. */
        loader.bias = link_map_auxiliary_value(pid, AT_PHDR) & ~(SYSTEM_SMALLEST_PAGE - 1);
    }
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    size_t count = PEEK(memory, loader.bias, file) ? file.e_phnum : 0;
    for (size_t i = 0;
         i < count && PEEK(memory, loader.bias + file.e_phoff + i * sizeof segment, segment); i++) {
        if (segment.p_type == PT_DYNAMIC) {
            loader.dynamic_section = loader.bias + segment.p_vaddr;
        }
    }
    return loader;
}

loaded_object_vector link_map_read(pid_t pid, int memory) {
    loaded_object_vector objects = {0};
    struct loaded_object loader = find_loader(pid, memory);
    struct r_debug list;
    struct link_map entry = {0};
    if (PEEK(memory, link_map_find_symbol(memory, &loader, "_r_debug"), list)) {
        entry.l_next = list.r_map;
    }
    while (entry.l_next && objects.count < MOST_OBJECTS &&
           PEEK(memory, (uintptr_t)entry.l_next, entry)) {
        VECTOR_PUSH(objects, {string_at(memory, (uintptr_t)entry.l_name), entry.l_addr,
                              (uintptr_t)entry.l_ld});
    }
    return objects;
}

#include "symbols/variables.h"

#include "symbols/demangle.h"
#include "symbols/symbolizer.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

#define DEEPEST_SCOPE 64

static void add_variable(struct variables *variables, range_vector *ranges, uint64_t address,
                         uint64_t size, const char *name) {
    if (size > 0 && name && *name) {
        VECTOR_PUSH(*ranges, {address, address + size, variables->names.count});
        VECTOR_PUSH(variables->names, string_pool_add(&variables->strings, name));
    }
}

/* Returns whether the file has such a table. */
static bool read_symbols(struct variables *variables, Elf *elf, uint32_t type) {
    GElf_Shdr header = {0};
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(elf, section)) &&
           !(gelf_getshdr(section, &header) && header.sh_type == type)) {
    }
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        unsigned kind = symbol.st_shndx == SHN_UNDEF ? STT_NOTYPE : GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (kind == STT_OBJECT || kind == STT_TLS) {
            add_variable(variables,
                         kind == STT_TLS ? &variables->thread_locals : &variables->globals,
                         symbol.st_value, symbol.st_size, name);
        } else if (kind == STT_FUNC && name && strcmp(name, "exit") == 0) {
            variables->exit = (struct range){symbol.st_value, symbol.st_value + symbol.st_size};
        }
    }
    return data != NULL;
}

static void read_variable(struct variables *variables, Dwarf_Die *variable) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &attribute) ||
        dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1) {
        return;
    }
    Dwarf_Addr address = operations->atom == DW_OP_addr ? operations->number : 0;
    Dwarf_Attribute indexed;
    if (operations->atom == DW_OP_addrx &&
        dwarf_getlocation_attr(&attribute, operations, &indexed) == 0) {
        dwarf_formaddr(&indexed, &address);
    }
    Dwarf_Die type;
    Dwarf_Word size;
    if (address != 0 &&
        dwarf_formref_die(dwarf_attr_integrate(variable, DW_AT_type, &attribute), &type) &&
        dwarf_aggregate_size(&type, &size) == 0) {
        add_variable(variables, &variables->globals, address, size, dwarf_diename(variable));
    }
}

static void read_scope(struct variables *variables,
                       Dwarf_Die *scope, /* NOLINT(misc-no-recursion) */
                       int depth) {
    Dwarf_Die child;
    for (int last = depth < DEEPEST_SCOPE ? dwarf_child(scope, &child) : 1; last == 0;
         last = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable) {
            read_variable(variables, &child);
        } else if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
                   tag == DW_TAG_lexical_block) {
            read_scope(variables, &child, depth + 1);
        }
    }
}

static void read_dwarf(struct variables *variables, Elf *elf) {
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        read_scope(variables, &root, 0);
    }
    dwarf_end(dwarf);
}

/* `strip -x` and some linkers leave a table with no static variable, not even the start-up code's.
 */
static bool has_local_variables(Elf *elf) {
    Elf_Scn *section = sections_find(elf, ".symtab", NULL);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_OBJECT) && symbol.st_size > 0) {
            return true;
        }
    }
    return false;
}

static void read_debug_file(struct variables *variables, Elf *elf, const char *own_path,
                            const struct debug_search *search) {
    const struct mapping mapping = {.path = own_path, .build_id = debug_file_build_id(elf)};
    struct debug_file file = debug_file_find(search, &mapping, INT64_MAX);
    if (file.elf && has_local_variables(file.elf)) {
        read_symbols(variables, file.elf, SHT_SYMTAB);
    } else if (file.has_dwarf) {
        read_dwarf(variables, file.elf);
    }
    debug_file_close(&file);
}

static void read_segments(struct variables *variables, Elf *elf) {
    variables->first_address = UINT64_MAX;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        variables->has_thread_locals |= segment.p_type == PT_TLS;
        if (segment.p_type == PT_LOAD && variables->first_address == UINT64_MAX) {
            variables->first_address = segment.p_vaddr - segment.p_offset;
        }
        if (segment.p_type == PT_LOAD) {
            variables->end_address = segment.p_vaddr + segment.p_memsz;
        }
    }
}

static bool read_file(struct variables *variables, const char *path, const char *own_path,
                      const struct debug_search *search) {
    Elf *elf = elf_guard_open(path);
    if (!elf) {
        return false;
    }
    read_segments(variables, elf);
    if (!read_symbols(variables, elf, SHT_SYMTAB)) {
        read_symbols(variables, elf, SHT_DYNSYM);
    }
    if (!has_local_variables(elf) && !symbolizer_is_runtime(own_path)) {
        read_debug_file(variables, elf, own_path, search);
    }
    elf_guard_close(elf);
    ranges_sort(&variables->globals);
    ranges_sort(&variables->thread_locals);
    return variables->end_address > variables->first_address;
}

bool variables_read(struct variables *variables, const char *path, const char *own_path,
                    const struct debug_search *search) {
    *variables = (struct variables){0};
    elf_guard_begin();
    bool is_read = read_file(variables, path, own_path, search);
    if (elf_guard_take_fault()) {
        variables_free(variables);
        *variables = (struct variables){0};
        is_read = false;
    }
    elf_guard_end();
    return is_read;
}

void variables_free(struct variables *variables) {
    free(variables->globals.items);
    free(variables->thread_locals.items);
    free(variables->names.items);
    string_pool_free(&variables->strings);
}

const char *variables_name(const struct variables *variables, const struct range *range) {
    /* A version follows an @. After a dot, a compiler tells statics of one name apart. */
    const char *symbol = variables->names.items[range->value];
    const char *ends = strncmp(symbol, "_ZN", 3) == 0 || symbol[0] == '.' ? "@" : "@.";
    return demangle_short(temp_copy_bytes(symbol, strcspn(symbol, ends)));
}

/* libdw's own look-ups need .debug_aranges, which clang does not write, and scan a whole unit for
 * every address. So units and functions get an index here, each when it is first needed. */
#include "symbols/source_map.h"

#include "symbols/function_name.h"
#include "symbols/ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#define PAGE_MASK UINT64_C(4095)
#define DEEPEST_NESTING 200

struct unit {
    Dwarf_Die outline, entries; /* they differ if the entries are in a .dwo file */
    bool indexed;
    range_vector ranges;
    VECTOR(Dwarf_Die) functions;
};

struct source_map {
    Elf *elf;
    Dwarf *dwarf;
    VECTOR(struct unit) units;
    range_vector unit_ranges;
    bool symbols_indexed;
    range_vector symbols; /* the values are offsets of names */
    size_t symbol_names;
    struct function_names function_names;
};

static bool add_ranges(range_vector *ranges, Dwarf_Die *die, size_t value) {
    size_t before = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr low;
    Dwarf_Addr high;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &low, &high)) > 0;) {
        /* Linkers leave discarded code at address 0 or 1. */
        if (low > 1 && low < high) {
            VECTOR_PUSH(*ranges, {low, high, value});
        }
    }
    return ranges->count > before;
}

struct source_map *source_map_open(Elf *elf) {
    struct source_map *map = NEW(struct source_map, 1);
    map->elf = elf;
    map->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    struct unit unit = {0};
    uint8_t type;
    for (Dwarf_CU *next = NULL; map->dwarf && dwarf_get_units(map->dwarf, next, &next, NULL, &type,
                                                              &unit.outline, &unit.entries) == 0;) {
        if (type != DW_UT_skeleton || !unit.entries.addr) {
            unit.entries = unit.outline;
        }
        if (add_ranges(&map->unit_ranges, &unit.outline, map->units.count)) {
            VECTOR_PUSH(map->units, unit);
        }
    }
    ranges_sort(&map->unit_ranges);
    return map;
}

void source_map_close(struct source_map *map) {
    FOR_EACH (unit, map->units) {
        free(unit->ranges.items);
        free(unit->functions.items);
    }
    free(map->units.items);
    free(map->unit_ranges.items);
    free(map->symbols.items);
    function_names_free(&map->function_names);
    dwarf_end(map->dwarf);
    free(map);
}

bool source_map_shift(const struct source_map *map, const struct mapping *mapping,
                      uint64_t *shift) {
    /* A split debug file keeps its segments' addresses and sizes, but not their offsets. */
    bool found = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(map->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) {
            continue;
        }
        uint64_t start = segment.p_vaddr & ~PAGE_MASK;
        uint64_t size = ((segment.p_vaddr + segment.p_memsz + PAGE_MASK) & ~PAGE_MASK) - start;
        uint64_t skipped = mapping->file_offset - (segment.p_offset & ~PAGE_MASK);
        if (size == mapping->limit - mapping->start) {
            *shift = start - mapping->start;
            found = true;
            if (skipped == 0) {
                break;
            }
        } else if (!found && skipped < segment.p_filesz) {
            *shift = start + skipped - mapping->start;
            found = true;
        }
    }
    return found;
}

static const char *symbol_at(struct source_map *map, uint64_t address) {
    for (Elf_Scn *section = NULL;
         !map->symbols_indexed && (section = elf_nextscn(map->elf, section));) {
        GElf_Shdr header;
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB
                             ? elf_getdata(section, NULL)
                             : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
                VECTOR_PUSH(map->symbols,
                            {symbol.st_value, symbol.st_value + symbol.st_size, symbol.st_name});
                map->symbol_names = header.sh_link;
            }
        }
    }
    if (!map->symbols_indexed) {
        ranges_sort(&map->symbols);
        map->symbols_indexed = true;
    }
    const struct range *range = ranges_find(&map->symbols, address);
    return range ? temp_copy(elf_strptr(map->elf, map->symbol_names, range->value)) : EMPTY_STRING;
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth) {
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_subprogram &&
            add_ranges(&unit->ranges, &die, unit->functions.count)) {
            VECTOR_PUSH(unit->functions, die);
        }
        /* A lambda's code is inside its class, inside the function that made it. */
        if (depth < DEEPEST_NESTING && dwarf_haschildren(&die) > 0) {
            index_functions(unit, &die, depth + 1);
        }
    }
}

/* Adds the inlined calls under `parent` that hold the address, outermost first. */
static void find_inlined(Dwarf_Die *parent, uint64_t address, Dwarf_Die *chain, size_t *count,
                         int depth) {
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&die, address) > 0 && *count < SOURCE_MAP_MOST_LINES &&
            depth < DEEPEST_NESTING) {
            if (tag == DW_TAG_inlined_subroutine) {
                chain[(*count)++] = die;
            }
            find_inlined(&die, address, chain, count, depth + 1);
            return;
        }
    }
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *absolute(struct unit *unit, const char *path) {
    Dwarf_Attribute attribute;
    const char *directory =
        dwarf_formstring(dwarf_attr_integrate(&unit->outline, DW_AT_comp_dir, &attribute));
    return path && path[0] != '/' && directory && directory[0] == '/'
               ? temp_format("%s/%s", directory, path)
               : temp_copy(path);
}

/* Moves `line` to the call of `inlined`, in the function that it was inlined into. */
static void move_to_caller(struct unit *unit, Dwarf_Die *inlined, struct line *line) {
    Dwarf_Files *files;
    size_t count;
    Dwarf_Word file = number_of(inlined, DW_AT_call_file);
    bool known = dwarf_getsrcfiles(&unit->entries, &files, &count) == 0 && file < count;
    line->file = known ? absolute(unit, dwarf_filesrc(files, file, NULL, NULL)) : EMPTY_STRING;
    line->number = (int64_t)number_of(inlined, DW_AT_call_line);
}

static size_t find_chain(struct unit *unit, uint64_t address, Dwarf_Die *chain) {
    if (!unit->indexed) {
        index_functions(unit, &unit->entries, 0);
        ranges_sort(&unit->ranges);
        unit->indexed = true;
    }
    const struct range *range = ranges_find(&unit->ranges, address);
    size_t count = 0;
    if (range) {
        chain[count++] = unit->functions.items[range->value];
        find_inlined(&chain[0], address, chain, &count, 0);
    }
    return count;
}

size_t source_map_look_up(struct source_map *map, uint64_t address, struct line *lines) {
    const struct range *range = ranges_find(&map->unit_ranges, address);
    struct unit *unit = range ? &map->units.items[range->value] : NULL;
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->outline, address) : NULL;
    struct line line = {
        .function = EMPTY_STRING, .system_name = EMPTY_STRING, .file = EMPTY_STRING};
    int number;
    if (row && dwarf_lineno(row, &number) == 0) {
        line.file = absolute(unit, dwarf_linesrc(row, NULL, NULL));
        line.number = number;
    }
    Dwarf_Die chain[SOURCE_MAP_MOST_LINES];
    size_t depth = unit ? find_chain(unit, address, chain) : 0;
    size_t count = 0;
    for (; depth > 0; depth--) {
        function_name_find(&map->function_names, &chain[depth - 1], &line);
        line.function_start = (int64_t)number_of(&chain[depth - 1], DW_AT_decl_line);
        if (depth > 1) {
            lines[count++] = line;
            move_to_caller(unit, &chain[depth - 1], &line);
        }
    }
    /* For a local C++ function, DWARF has no mangled name. */
    const char *symbol = symbol_at(map, address);
    if (*symbol) {
        line.system_name = line.function = symbol;
    }
    if (*line.function || *line.file) {
        lines[count++] = line;
    }
    return count;
}

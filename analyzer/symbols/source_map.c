/* libdw's own look-ups need .debug_aranges, which clang does not write, and scan a whole unit for
 * every address. So units and functions get an index here, each when it is first needed. */
#include "symbols/source_map.h"

#include "profile/aliases.h"
#include "support/error.h"
#include "symbols/function_name.h"
#include "symbols/shared_file.h"
#include "symbols/split_unit.h"
#include "symbols/symbol_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#define PAGE_MASK UINT64_C(4095)
#define DEEPEST_NESTING 200

struct unit {
    Dwarf_Die outline, entries; /* they differ if the entries are in a .dwo or .dwp file */
    struct split_unit split;
    bool opened, indexed;
    char *trouble; /* why the entries cannot be had, or NULL */
    range_vector ranges;
    VECTOR(Dwarf_Die) functions;
};

struct source_map {
    Elf *elf;
    Dwarf *dwarf;
    struct shared_file shared;
    struct split_packages packages;
    bool lacks_shared_file, warned_of_split_unit;
    VECTOR(struct unit) units;
    range_vector unit_ranges;
    struct symbol_table symbols;
    struct function_names function_names;
    bool definitions_listed, definitions_are_whole;
    struct string_pool definitions; /* the names of all functions that have a body */
};

static bool add_ranges(range_vector *ranges, Dwarf_Die *die, uint64_t shift, size_t value) {
    size_t before = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr low;
    Dwarf_Addr high;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &low, &high)) > 0;) {
        low += shift;
        high += shift;
        /* Linkers leave discarded code at address 0 or 1. */
        if (low > 1 && low < high) {
            VECTOR_PUSH(*ranges, {low, high, value});
        }
    }
    return ranges->count > before;
}

static void index_units(struct source_map *map) {
    struct unit unit = {0};
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(map->dwarf, next, &next, NULL, NULL, &unit.outline, NULL) == 0;) {
        add_ranges(&map->unit_ranges, &unit.outline, 0, map->units.count);
        VECTOR_PUSH(map->units, unit);
    }
    ranges_sort(&map->unit_ranges);
}

struct source_map *source_map_open(const struct debug_file *file,
                                   const struct debug_origin *origin) {
    struct source_map *map = NEW(struct source_map, 1);
    map->symbols.elf = map->elf = file->elf;
    if (!file->has_dwarf) {
        return map;
    }
    map->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    map->lacks_shared_file = map->dwarf && !shared_file_attach(&map->shared, map->dwarf, origin);
    if (map->lacks_shared_file) {
        return map;
    }
    index_units(map);
    if (map->units.count == 0) {
        debug_search_warn(
            "%s gives no source lines or inlined frames: libdw cannot read its DWARF. "
            "Get a new copy of the file, or build it with -gdwarf-4.",
            file->path);
    }
    return map;
}

void source_map_close(struct source_map *map) {
    FOR_EACH (unit, map->units) {
        split_unit_close(&unit->split);
        free(unit->trouble);
        free(unit->ranges.items);
        free(unit->functions.items);
    }
    free(map->units.items);
    free(map->unit_ranges.items);
    symbol_table_free(&map->symbols);
    function_names_free(&map->function_names);
    string_pool_free(&map->definitions);
    split_unit_close_packages(&map->packages);
    dwarf_end(map->dwarf);
    shared_file_close(&map->shared);
    free(map);
}

struct elf_state source_map_inspect(const struct source_map *map) {
    struct elf_state state = {0};
    elf_guard_inspect(map->elf, &state);
    elf_guard_inspect(map->shared.elf, &state);
    FOR_EACH (package, map->packages.files) {
        elf_guard_inspect(package->elf, &state);
    }
    FOR_EACH (unit, map->units) {
        elf_guard_inspect(unit->split.own_file, &state);
    }
    return state;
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

/* Returns whether the unit's entries can be had. */
static bool open_unit(struct source_map *map, const struct debug_origin *origin,
                      struct unit *unit) {
    if (unit->opened) {
        return !unit->trouble;
    }
    unit->opened = true;
    if (!split_unit_is_skeleton(&unit->outline)) {
        unit->entries = unit->outline;
    } else if (split_unit_open(&unit->split, &unit->outline, &map->packages, origin)) {
        unit->entries = unit->split.entries;
    } else {
        unit->trouble = memory_copy_text(error_text());
    }
    return !unit->trouble;
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth) {
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_subprogram &&
            add_ranges(&unit->ranges, &die, unit->split.base, unit->functions.count)) {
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
    return dwarf_formudata(function_name_attribute(*die, name, &attribute), &number) == 0 ? number
                                                                                          : 0;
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
    bool known = dwarf_getsrcfiles(&unit->outline, &files, &count) == 0 && file < count;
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
        find_inlined(&chain[0], address - unit->split.base, chain, &count, 0);
    }
    return count;
}

/* Adds the inlined frames to the place, and returns the line of the function that holds them. */
static struct line find_lines(struct source_map *map, struct unit *unit, uint64_t address,
                              struct source_place *place) {
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->outline, address) : NULL;
    struct line line = {
        .function = EMPTY_STRING, .system_name = EMPTY_STRING, .file = EMPTY_STRING};
    int number;
    if (row && dwarf_lineno(row, &number) == 0) {
        line.file = absolute(unit, dwarf_linesrc(row, NULL, NULL));
        line.number = number;
    }
    Dwarf_Die chain[SOURCE_MAP_MOST_LINES];
    for (size_t depth = unit ? find_chain(unit, address, chain) : 0; depth > 0; depth--) {
        function_name_find(&map->function_names, &chain[depth - 1], &line);
        line.function_start = (int64_t)number_of(&chain[depth - 1], DW_AT_decl_line);
        if (depth > 1) {
            place->lines[place->line_count++] = line;
            move_to_caller(unit, &chain[depth - 1], &line);
        }
    }
    return line;
}

static bool is_defined(struct source_map *map, const struct debug_origin *origin,
                       const char *symbol) {
    if (!map->definitions_listed) {
        map->definitions_listed = map->definitions_are_whole = true;
        FOR_EACH (unit, map->units) {
            if (open_unit(map, origin, unit)) {
                function_name_list_definitions(&unit->entries, &map->definitions);
            }
            map->definitions_are_whole &= !unit->trouble;
        }
    }
    /* What follows a dot is a compiler's suffix. */
    const char *name = temp_copy_bytes(symbol, strcspn(symbol, "."));
    return map->definitions_are_whole && *name && string_pool_find(&map->definitions, name);
}

/* A C name may look like a folded function's and be an alias. DWARF tells: a function keeps its
 * entry when it is folded, and an alias has none. If no name has one, the code was built without
 * -g. */
static uint32_t count_folded(struct source_map *map, const struct debug_origin *origin,
                             symbol_vector *symbols) {
    uint32_t by_names = symbol_table_count_others(symbols);
    bool any_defined = false;
    FOR_EACH (symbol, *symbols) {
        if (by_names > 0 && !aliases_is_mangled(symbol->name)) {
            bool defined = is_defined(map, origin, symbol->name);
            symbol->identity = defined ? symbol->identity : 0;
            any_defined |= defined;
        }
    }
    return any_defined ? symbol_table_count_others(symbols) : by_names;
}

void source_map_look_up(struct source_map *map, const struct debug_origin *origin, uint64_t address,
                        struct source_place *place) {
    const struct range *range = ranges_find(&map->unit_ranges, address);
    struct unit *unit = range ? &map->units.items[range->value] : NULL;
    place->line_count = 0;
    place->lacks_file = map->lacks_shared_file;
    /* Without the entries, a line of an inlined function would pass for one of its caller's. */
    if (unit && !open_unit(map, origin, unit)) {
        if (!map->warned_of_split_unit) {
            debug_search_warn(
                "%s lacks source lines and inlined frames: it was built with -gsplit-dwarf, and %s",
                origin->mapping->path, unit->trouble);
        }
        map->warned_of_split_unit = place->lacks_file = true;
        unit = NULL;
    }
    struct line line = find_lines(map, unit, address, place);
    /* For a local C++ function, DWARF has no mangled name. */
    symbol_vector symbols = symbol_table_at(&map->symbols, address);
    const char *symbol = symbol_table_best_name(&symbols);
    place->has_symbol = *symbol;
    place->folded_with = count_folded(map, origin, &symbols);
    free(symbols.items);
    if (*symbol) {
        line.system_name = line.function = symbol;
    }
    if (*line.function || *line.file) {
        place->lines[place->line_count++] = line;
    }
}

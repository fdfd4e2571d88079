/* libdw looks for a .dwo file in only two places, and before release 0.191 cannot read a package.
 * So it is handed each unit as a file of its own in memory, which also has the two tables that the
 * unit needs from its skeleton's file. */
#include "symbols/split_unit.h"

#include "base/text.h"
#include "support/error.h"
#include "symbols/elf_guard.h"
#include "symbols/split_parts.h"

#include <dwarf.h>
#include <string.h>

/* An attribute has one name in DWARF 5, and another in GNU's extension to DWARF 4. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned gnu,
                               Dwarf_Attribute *result) {
    return dwarf_attr(die, standard, result) ? result : dwarf_attr(die, gnu, result);
}

static uint64_t offset_in(Dwarf_Attribute *attribute) {
    Dwarf_Word offset;
    return dwarf_formudata(attribute, &offset) == 0 ? offset : 0;
}

static uint64_t id_of(Dwarf_CU *unit) {
    uint64_t id;
    return dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 ? id : 0;
}

bool split_unit_is_skeleton(Dwarf_Die *unit) {
    return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

static uint64_t first_address_at(Dwarf_Die *skeleton) {
    Dwarf_Attribute attribute;
    return offset_in(either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
}

/* Returns the unit's share of the table of addresses, which ends where the next unit's begins. */
static struct slice addresses_of(Dwarf_Die *skeleton) {
    Dwarf *dwarf = dwarf_cu_getdwarf(skeleton->cu);
    struct slice table = sections_read(dwarf_getelf(dwarf), ".debug_addr");
    uint64_t start = first_address_at(skeleton);
    Dwarf_CU *next;
    Dwarf_Die following;
    uint64_t end = dwarf_get_units(dwarf, skeleton->cu, &next, NULL, NULL, &following, NULL) == 0
                       ? first_address_at(&following)
                       : 0;
    return slice_part(table, start, (end > start ? end : table.size) - start);
}

/* A unit's lists of ranges count from its skeleton's lowest address. libdw does not see the
 * skeleton and counts from 0, so the unit's other addresses are made to count from the same place.
 */
static struct slice count_from_base(struct split_unit *unit, struct slice addresses) {
    size_t count = addresses.size / sizeof *unit->addresses;
    if (unit->base == 0 || count == 0) {
        return addresses;
    }
    unit->addresses = NEW(uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        unit->addresses[i] =
            slice_number(addresses, i * sizeof(uint64_t), sizeof(uint64_t)) - unit->base;
    }
    return (struct slice){(const uint8_t *)unit->addresses, count * sizeof *unit->addresses};
}

/* Returns whether the file has the skeleton's unit. */
static bool read_unit(struct split_unit *unit, Dwarf_Die *skeleton, Elf *file) {
    struct split_parts parts;
    if (!split_parts_find(file, id_of(skeleton->cu), &parts)) {
        return false;
    }
    Elf *program = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
    Dwarf_Attribute attribute;
    uint64_t ranges_at = offset_in(dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));
    Dwarf_Addr base;
    unit->base = dwarf_lowpc(skeleton, &base) == 0 ? base : 0;
    const struct named_slice sections[] = {
        {".debug_info", parts.entries},
        {".debug_abbrev", parts.abbreviations},
        {".debug_str", parts.strings},
        {".debug_str_offsets", parts.string_offsets},
        {".debug_rnglists", parts.range_lists},
        {".debug_ranges", slice_from(sections_read(program, ".debug_ranges"), ranges_at)},
        {".debug_addr", count_from_base(unit, addresses_of(skeleton))}};
    unit->assembled = sections_assemble(file, sections, COUNT_OF(sections));
    Dwarf *dwarf = unit->assembled.dwarf;
    for (Dwarf_CU *next = NULL;
         dwarf && dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit->entries, NULL) == 0;) {
        if (id_of(next) == id_of(skeleton->cu)) {
            return true;
        }
    }
    split_unit_close(unit);
    return false;
}

static void add_package(struct split_packages *packages, const char *path) {
    Elf *elf = elf_guard_open(path);
    if (elf && sections_find(elf, ".debug_info.dwo", NULL)) {
        VECTOR_PUSH(packages->files,
                    {elf, memory_copy_text(path),
                     sections_inflate(elf) ? NULL : memory_copy_text(error_text())});
    } else {
        elf_guard_close(elf);
    }
}

/* A package is named after the program, or after its debug file. */
static void find_packages(struct split_packages *packages, const struct debug_origin *origin) {
    path_vector places = {0};
    const char *name = text_base_name(origin->path);
    const char *dot = strrchr(name, '.');
    debug_search_add_places(origin, temp_format("%s.dwp", origin->mapping->path), &places);
    debug_search_add_places(origin, temp_format("%s.dwp", name), &places);
    if (dot && strcmp(dot, ".debug") == 0) {
        debug_search_add_places(origin, temp_format("%.*s.dwp", (int)(dot - name), name), &places);
    }
    FOR_EACH (place, places) {
        add_package(packages, *place);
    }
    free(places.items);
}

static const char *trouble_with(const char *path, const char *cause) {
    return temp_format(
        "%s cannot be used: %s", path,
        cause ? cause
              : "it is of another build, or incomplete. Give the right file with --debug-dir.");
}

/* This and the next set `trouble` when they find a file that cannot be used. */
static bool read_from_packages(struct split_unit *unit, Dwarf_Die *skeleton,
                               const struct split_packages *packages, const char **trouble) {
    FOR_EACH (package, packages->files) {
        if (!package->trouble && read_unit(unit, skeleton, package->elf)) {
            return true;
        }
        *trouble = trouble_with(package->path, package->trouble);
    }
    return false;
}

static bool read_from_own_file(struct split_unit *unit, Dwarf_Die *skeleton,
                               const path_vector *places, const char **trouble) {
    FOR_EACH (place, *places) {
        Elf *file = elf_guard_open(*place);
        bool inflated = file && sections_inflate(file);
        if (inflated && read_unit(unit, skeleton, file)) {
            unit->own_file = file;
            return true;
        }
        *trouble = file ? trouble_with(*place, inflated ? NULL : error_text()) : *trouble;
        elf_guard_close(file);
    }
    return false;
}

static const char *recorded_path(Dwarf_Die *skeleton) {
    Dwarf_Attribute attribute;
    const char *name = temp_copy(
        dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute)));
    const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    return directory && name[0] != '/' ? temp_format("%s/%s", directory, name) : name;
}

bool split_unit_open(struct split_unit *unit, Dwarf_Die *skeleton, struct split_packages *packages,
                     const struct debug_origin *origin) {
    if (!packages->sought) {
        packages->sought = true;
        find_packages(packages, origin);
    }
    const char *trouble = NULL;
    if (read_from_packages(unit, skeleton, packages, &trouble)) {
        return true;
    }
    path_vector places = {0};
    debug_search_add_places(origin, recorded_path(skeleton), &places);
    bool found = read_from_own_file(unit, skeleton, &places, &trouble);
    free(places.items);
    /* debuginfod has no request for split DWARF, but a server may give the package as the debug
     * file. */
    if (!found && !packages->asked_server) {
        packages->asked_server = true;
        add_package(packages,
                    debug_search_download(origin->mapping->build_id, origin->mapping->path));
        found = read_from_packages(unit, skeleton, packages, &trouble);
    }
    if (!found && trouble) {
        return FAIL("%s", trouble);
    }
    return found ||
           FAIL(
               "neither %s nor %s.dwp was found. Give the directory of the .dwo files or of the .dwp file with --debug-dir.",
               recorded_path(skeleton), text_base_name(origin->mapping->path));
}

void split_unit_close(struct split_unit *unit) {
    sections_free_assembled(&unit->assembled);
    elf_guard_close(unit->own_file);
    free(unit->addresses);
    *unit = (struct split_unit){0};
}

void split_unit_close_packages(struct split_packages *packages) {
    FOR_EACH (package, packages->files) {
        elf_guard_close(package->elf);
        free(package->path);
        free(package->trouble);
    }
    free(packages->files.items);
}

#include "symbols/function_name.h"

#include "profile/aliases.h"
#include "symbols/demangle.h"
#include "symbols/sections.h"

#include <ctype.h>
#include <dwarf.h>
#include <string.h>

/* These limits end the cycles that damaged entries can form. */
#define MOST_REFERENCES 8
#define MOST_SCOPES 64

/* Moves to the entry that this one is an instance or the definition of, if there is one. */
static bool move_to_origin(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_attr(die, DW_AT_abstract_origin, &attribute) &&
        !dwarf_attr(die, DW_AT_specification, &attribute)) {
        return false;
    }
    /* libdw 0.188 would look up DWARF 5's references to a shared file in the wrong file. */
    size_t size = attribute.form == DW_FORM_ref_sup4   ? 4
                  : attribute.form == DW_FORM_ref_sup8 ? 8
                                                       : 0;
    bool found =
        size > 0
            ? dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(die->cu)),
                           slice_number((struct slice){attribute.valp, size}, 0, size), &origin)
            : dwarf_formref_die(&attribute, &origin);
    *die = found ? origin : *die;
    return found;
}

Dwarf_Attribute *function_name_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute *result) {
    for (int i = 0; !dwarf_attr(&die, name, result); i++) {
        if (i == MOST_REFERENCES || !move_to_origin(&die)) {
            return NULL;
        }
    }
    return result;
}

static const char *string_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(function_name_attribute(*die, name, &attribute));
}

static const char *mangled_name(Dwarf_Die *die) {
    const char *name = string_of(die, DW_AT_linkage_name);
    return name ? name : string_of(die, DW_AT_MIPS_linkage_name);
}

/* Returns the entry's name without its template arguments, like the names that are demangled. */
static const char *bare_name(Dwarf_Die *die) {
    const char *name = temp_copy(string_of(die, DW_AT_name));
    bool whole = strncmp(name, "operator<", strlen("operator<")) == 0 || name[0] == '<';
    return whole ? name : temp_copy_bytes(name, strcspn(name, "<"));
}

/* Returns the entry that stands where the source declares this one. */
static Dwarf_Die declaration_of(Dwarf_Die die) {
    int steps = 0;
    while (steps < MOST_REFERENCES && move_to_origin(&die)) {
        steps++;
    }
    return die;
}

/* Finds the entry that encloses `die`, or returns false at the top of the unit. Entries have no
 * link to their parents, but each comes just before its own children. */
static bool find_scope(Dwarf_Die *die, Dwarf_Die *scope) {
    Dwarf_Off wanted = dwarf_dieoffset(die);
    Dwarf_Die child;
    Dwarf_Die next;
    if (!dwarf_diecu(die, scope, NULL, NULL)) {
        return false;
    }
    for (bool found = false; dwarf_child(scope, &child) == 0; found = true) {
        while (dwarf_siblingof(&child, &next) == 0 && dwarf_dieoffset(&next) <= wanted) {
            child = next;
        }
        if (dwarf_dieoffset(&child) == wanted) {
            return found;
        }
        *scope = child;
    }
    return false;
}

static const char *name_as_scope(Dwarf_Die *scope, const char *member) {
    const char *name = bare_name(scope);
    if (isalpha((unsigned char)*name) || *name == '_' || *name == '~' || (*name & 0x80)) {
        return name;
    }
    return dwarf_tag(scope) == DW_TAG_namespace                       ? "(anonymous namespace)"
           : strncmp(member, "operator()", strlen("operator()")) == 0 ? "{lambda}"
                                                                      : "{unnamed type}";
}

static const char *with_scopes(Dwarf_Die die) {
    const char *name = bare_name(&die);
    Dwarf_Die scope;
    for (int i = 0; i < MOST_SCOPES && find_scope(&die, &scope); i++) {
        int tag = dwarf_tag(&scope);
        /* An external function in a namespace that has no mangled name is extern "C". */
        if (tag == DW_TAG_namespace && dwarf_hasattr(&die, DW_AT_external)) {
            break;
        }
        if (tag == DW_TAG_subprogram && mangled_name(&scope)) {
            return temp_format("%s::%s", demangle_short(mangled_name(&scope)), name);
        }
        if (tag != DW_TAG_lexical_block) {
            name = temp_format("%s::%s", name_as_scope(&scope, name), name);
        }
        die = tag == DW_TAG_lexical_block ? scope : declaration_of(scope);
    }
    return name;
}

static bool is_cxx(Dwarf_Die *die) {
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
           language == DW_LANG_C_plus_plus_14;
}

void function_name_find(struct function_names *known, Dwarf_Die *function, struct line *line) {
    const char *mangled = mangled_name(function);
    line->function = line->system_name = mangled ? temp_copy(mangled) : bare_name(function);
    Dwarf_Die declaration = declaration_of(*function);
    /* The units that dwz makes do not say their language. */
    if (mangled || !*line->function || !(is_cxx(&declaration) || is_cxx(function))) {
        return;
    }
    uint32_t number = keyed_add(&known->declarations, &declaration.addr, sizeof declaration.addr);
    if (number == known->scoped.count) {
        VECTOR_PUSH(known->scoped, string_pool_add(&known->strings, with_scopes(declaration)));
    }
    /* pprof leaves a name alone if it differs from the system name. */
    line->function = known->scoped.items[number];
}

static void list_definitions(Dwarf_Die *scope, struct string_pool *names, int depth) {
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration)) {
            const char *mangled = mangled_name(&die);
            const char *name = mangled ? mangled : string_of(&die, DW_AT_name);
            string_pool_add(names, name && !aliases_is_mangled(name) ? name : NULL);
        } else if (dwarf_tag(&die) == DW_TAG_namespace && depth < MOST_SCOPES) {
            list_definitions(&die, names, depth + 1);
        }
    }
}

void function_name_list_definitions(Dwarf_Die *unit, struct string_pool *names) {
    list_definitions(unit, names, 0);
}

void function_names_free(struct function_names *known) {
    string_pool_free(&known->strings);
    free(known->scoped.items);
    keyed_free(&known->declarations);
}

#include "symbols/function_name.h"

#include "symbols/demangle.h"

#include <ctype.h>
#include <dwarf.h>
#include <string.h>

/* These limits end the cycles that damaged entries can form. */
#define MOST_REFERENCES 8
#define MOST_SCOPES 64

static const char *string_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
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
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    for (int i = 0; i < MOST_REFERENCES &&
                    (dwarf_attr(&die, DW_AT_abstract_origin, &attribute) ||
                     dwarf_attr(&die, DW_AT_specification, &attribute)) &&
                    dwarf_formref_die(&attribute, &next);
         i++) {
        die = next;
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
    if (mangled || !*line->function || !is_cxx(&declaration)) {
        return;
    }
    uint32_t number = keyed_add(&known->declarations, &declaration.addr, sizeof declaration.addr);
    if (number == known->scoped.count) {
        VECTOR_PUSH(known->scoped, string_pool_add(&known->strings, with_scopes(declaration)));
    }
    /* pprof leaves a name alone if it differs from the system name. */
    line->function = known->scoped.items[number];
}

void function_names_free(struct function_names *known) {
    string_pool_free(&known->strings);
    free(known->scoped.items);
    keyed_free(&known->declarations);
}

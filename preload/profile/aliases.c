#include "profile/aliases.h"

#include "base/hash.h"

#include <elf.h>
#include <string.h>

/* Stands for all the C names that are visible outside their source file. */
#define EXPORTED_IDENTITY 1

/* GNU ld, which leaves no mark, is the only usual linker that cannot fold. */
bool aliases_linker_can_fold(const void *file, aliases_section_reader *read_section) {
    static const struct {
        const char *section, *text;
    } marks[] = {{".comment", "LLD"},
                 {".comment", "mold"},
                 {".note.gnu.gold-version", "gold"},
                 {".note.bolt_info", "BOLT"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t size;
        const void *contents = read_section(file, marks[i].section, &size);
        if (contents && memmem(contents, size, marks[i].text, strlen(marks[i].text))) {
            return true;
        }
    }
    return false;
}

bool aliases_is_mangled(const char *name) {
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Returns whether this is the digit that tells the variants of a constructor or destructor apart,
 * as in C1E, D2E, C1I for a template, C1B before an ABI tag, and CI1 for an inherited one. */
static bool is_variant_digit(const char *at) {
    bool ends_name = at[1] == 'E' || at[1] == 'I' || at[1] == 'B';
    return *at >= '0' && *at <= '5' &&
           (((at[-1] == 'C' || at[-1] == 'D') && ends_name) || (at[-1] == 'I' && at[-2] == 'C'));
}

/* What follows a dot is a compiler's suffix, such as .isra.0. Rust's older names have pairs of
 * dots within them. */
static uint64_t hash_stem(const char *name) {
    bool mangled = aliases_is_mangled(name);
    uint64_t hash = 0;
    for (const char *at = name + strspn(name, "_"); *at && *at != '@'; at++) {
        if (*at == '.' && at[1] != '.' && (at == name || at[-1] != '.')) {
            break;
        }
        hash = mangled && is_variant_digit(at) ? hash : hash_combine(hash, (unsigned char)*at);
    }
    return hash;
}

uint64_t aliases_identity(const char *name, unsigned binding, bool linker_can_fold) {
    /* gcc adds such a name so that a library's calls of its own function bypass the loader. */
    if (strstr(name, ".localalias")) {
        return 0;
    }
    if (aliases_is_mangled(name)) {
        return hash_stem(name);
    }
    /* These are the ways in which C libraries give a function further names. */
    if (binding == STB_WEAK || strchr(name, '@') || strncmp(name, "__", 2) == 0) {
        return 0;
    }
    /* A compiler gives one address only to functions whose addresses nobody can compare. */
    bool is_private = binding == STB_LOCAL && name[0] != '_';
    return linker_can_fold || is_private ? hash_stem(name) : EXPORTED_IDENTITY;
}

/* Of several names for one function, people know `strdup` rather than `__strdup`. The last test
 * makes the choice independent of the linker's order. */
bool aliases_is_preferred(const char *name, const char *rival) {
    size_t underscores = strspn(name, "_");
    size_t rival_underscores = strspn(rival, "_");
    if (underscores != rival_underscores) {
        return underscores < rival_underscores;
    }
    return strlen(name) != strlen(rival) ? strlen(name) < strlen(rival) : strcmp(name, rival) < 0;
}

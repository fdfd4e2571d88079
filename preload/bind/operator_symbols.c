#include "bind/operator_symbols.h"

#include "base/compiler.h"
#include "bind/dynamic.h"
#include "bind/exports.h"

#include <string.h>

#define NAME(symbol) #symbol,

static const char *const NAMES[] = {NEW_FORMS(NAME) DELETE_FORMS(NAME)};

/* Our symbols that no image behind us defines. */
struct unused {
    const struct image *ours;
    const Elf64_Sym *symbols[COUNT_OF(NAMES)];
    size_t count;
};

static bool postponed, withdrawn;
/* Relaxed order is enough, since only the thread that runs the constructors acts on this. */
static _Atomic bool kept;

/* Every program pays for this at start-up, so each image's tables are found only once. */
static struct unused find_unused(void) {
    struct unused unused = {.ours = image_find_ours()};
    if (!unused.ours) {
        return unused;
    }
    size_t count;
    const struct image *images = image_permanent_list(&count);
    bool defined[COUNT_OF(NAMES)] = {0};
    for (const struct image *image = unused.ours + 1; image < images + count; image++) {
        struct dynamic_tables tables = dynamic_read(image);
        for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
            defined[i] = defined[i] || exports_find_symbol(&tables, NAMES[i]);
        }
    }
    struct dynamic_tables tables = dynamic_read(unused.ours);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const Elf64_Sym *symbol = defined[i] ? NULL : exports_find_symbol(&tables, NAMES[i]);
        if (symbol) {
            unused.symbols[unused.count++] = symbol;
        }
    }
    return unused;
}

static bool is_bound_to_unused(const struct image *image, const Elf64_Rela *relocation,
                               const struct unused *unused) {
    uintptr_t target;
    memcpy(&target, (const void *)(image->bias + relocation->r_offset), sizeof target);
    for (size_t i = 0; i < unused->count; i++) {
        if (target == unused->ours->bias + unused->symbols[i]->st_value) {
            return true;
        }
    }
    return false;
}

/* Returns how many of the image's weak references are left bound to an unused operator. With an
 * editor, it tries to leave none. */
static size_t weak_references_in(const struct image *image, const struct unused *unused,
                                 struct dynamic_editor *editor) {
    struct dynamic_tables tables = dynamic_read(image);
    size_t left = 0;
    for (size_t i = tables.relative_count; tables.symbols && i < tables.relocation_count; i++) {
        const Elf64_Rela *relocation = &tables.relocations[i];
        const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            strncmp(tables.names + symbol->st_name, "_Z", 2) == 0 &&
            is_bound_to_unused(image, relocation, unused)) {
            left += !editor || !dynamic_set_reference(editor, image, relocation, 0);
        }
    }
    return left;
}

static size_t weak_references(const struct unused *unused, struct dynamic_editor *editor) {
    size_t count, left = 0;
    const struct image *images = image_permanent_list(&count);
    for (size_t i = 0; unused->count > 0 && i < count; i++) {
        left += images[i].ours ? 0 : weak_references_in(&images[i], unused, editor);
    }
    return left;
}

static void withdraw(bool may_unbind) {
    struct unused unused = find_unused();
    struct dynamic_editor editor = {0};
    postponed = weak_references(&unused, may_unbind ? &editor : NULL) > 0;
    withdrawn = unused.ours && !postponed;
    for (size_t i = 0; withdrawn && i < unused.count; i++) {
        /* The loader passes over a symbol that has no value. */
        withdrawn = dynamic_set_symbol(&editor, unused.ours, unused.symbols[i], 0);
    }
    dynamic_finish(&editor);
}

void operator_symbols_withdraw_unused(void) {
    withdraw(false);
}

void operator_symbols_withdraw_referenced(void) {
    if (postponed && !atomic_load_explicit(&kept, memory_order_relaxed)) {
        withdraw(true);
    }
}

void operator_symbols_keep(void) {
    atomic_store_explicit(&kept, true, memory_order_relaxed);
}

bool operator_symbols_are_withdrawn(void) {
    return withdrawn;
}

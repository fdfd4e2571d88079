#include "symbols/symbol_table.h"

#include "profile/aliases.h"
#include "support/temp.h"
#include "symbols/sections.h"

#include <string.h>

static const void *read_section(const void *table, const char *name, size_t *size) {
    struct slice contents = sections_read(((const struct symbol_table *)table)->elf, name);
    *size = contents.size;
    return contents.start;
}

static void index_symbols(struct symbol_table *table) {
    for (Elf_Scn *section = NULL;
         !table->symbols && (section = elf_nextscn(table->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB) {
            table->symbols = elf_getdata(section, NULL);
            table->names = header.sh_link;
        }
    }
    GElf_Sym symbol;
    for (int i = 0; table->symbols && gelf_getsym(table->symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
            VECTOR_PUSH(table->ranges,
                        {symbol.st_value, symbol.st_value + symbol.st_size, (size_t)i});
        }
    }
    ranges_sort(&table->ranges);
    table->linker_can_fold = aliases_linker_can_fold(table, read_section);
    table->indexed = true;
}

symbol_vector symbol_table_at(struct symbol_table *table, uint64_t address) {
    if (!table->indexed) {
        index_symbols(table);
    }
    symbol_vector found = {0};
    const struct range *last = ranges_find(&table->ranges, address);
    for (size_t i = last ? (size_t)(last - table->ranges.items) + 1 : 0; i-- > 0;) {
        const struct range *range = &table->ranges.items[i];
        GElf_Sym symbol;
        if (range->low != last->low || range->high != last->high ||
            !gelf_getsym(table->symbols, (int)range->value, &symbol)) {
            break;
        }
        const char *name = temp_copy(elf_strptr(table->elf, table->names, symbol.st_name));
        VECTOR_PUSH(found,
                    {temp_copy_bytes(name, strcspn(name, "@")),
                     aliases_identity(name, GELF_ST_BIND(symbol.st_info), table->linker_can_fold)});
    }
    return found;
}

void symbol_table_free(struct symbol_table *table) {
    free(table->ranges.items);
}

const char *symbol_table_best_name(const symbol_vector *symbols) {
    const char *best = EMPTY_STRING;
    FOR_EACH (symbol, *symbols) {
        best = !*best || (*symbol->name && aliases_is_preferred(symbol->name, best)) ? symbol->name
                                                                                     : best;
    }
    return best;
}

uint32_t symbol_table_count_others(const symbol_vector *symbols) {
    struct keyed identities = {0};
    for (size_t i = 0; symbols->count > 1 && i < symbols->count; i++) {
        if (symbols->items[i].identity != 0) {
            keyed_add(&identities, &symbols->items[i].identity, sizeof(uint64_t));
        }
    }
    uint32_t count = identities.count;
    keyed_free(&identities);
    return count > 0 ? count - 1 : 0;
}

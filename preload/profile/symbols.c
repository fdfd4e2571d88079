#include "profile/symbols.h"

#include "profile/aliases.h"

#include <string.h>

#define SYMBOLS_PER_READ 2048
#define USUAL_NAME_SIZE 256
#define LONGEST_NAME 16384

struct function {
    uint64_t identity;
    struct function *next;
};

struct match {
    uint64_t size;
    const char *name;
    struct function *functions; /* that have this code */
    uint32_t other_functions;
};

struct search {
    const struct elf_file *file;
    const Elf64_Shdr *strings;
    const struct symbol_query *queries;
    struct match *matches;
    size_t count;
    char *name_buffer;
    bool linker_can_fold;
    /* Most symbols match nothing. So the queries' range is cut into equal buckets, and this gives
     * the first query in or after each. */
    uint32_t *buckets;
    unsigned bucket_shift;
};

static void sift_down(struct symbol_query *heap, size_t root, size_t count) {
    struct symbol_query sinking = heap[root];
    for (size_t child; (child = 2 * root + 1) < count; root = child) {
        child += child + 1 < count && heap[child + 1].address > heap[child].address;
        if (heap[child].address <= sinking.address) {
            break;
        }
        heap[root] = heap[child];
    }
    heap[root] = sinking;
}

/* This is a heapsort, because qsort allocates. */
void symbols_sort(struct symbol_query *queries, size_t count) {
    for (size_t root = count / 2; root-- > 0;) {
        sift_down(queries, root, count);
    }
    while (count-- > 1) {
        struct symbol_query largest = queries[0];
        queries[0] = queries[count];
        queries[count] = largest;
        sift_down(queries, 0, count);
    }
}

static uint64_t bucket_of(const struct search *search, uint64_t address) {
    return (address - search->queries[0].address) >> search->bucket_shift;
}

static void index_queries(struct search *search) {
    uint64_t last = search->queries[search->count - 1].address;
    while (bucket_of(search, last) > 16 * search->count) {
        search->bucket_shift++;
    }
    search->buckets = ARENA_NEW(search->file->arena, uint32_t, bucket_of(search, last) + 1);
    for (size_t i = 0, next = 0; search->buckets && i < search->count; i++) {
        while (next <= bucket_of(search, search->queries[i].address)) {
            search->buckets[next++] = (uint32_t)i;
        }
    }
}

static size_t first_query_from(const struct search *search, uint64_t address) {
    if (address > search->queries[search->count - 1].address) {
        return search->count;
    }
    size_t first =
        address > search->queries[0].address ? search->buckets[bucket_of(search, address)] : 0;
    while (search->queries[first].address < address) {
        first++;
    }
    return first;
}

/* Returns the name in the search's buffer, or NULL. */
static const char *read_name(const struct search *search, const Elf64_Shdr *strings,
                             uint32_t offset) {
    char *buffer = search->name_buffer;
    uint64_t position = strings->sh_offset + offset;
    ssize_t size = elf_file_read_into(search->file, buffer, USUAL_NAME_SIZE, position);
    if (size == USUAL_NAME_SIZE && !memchr(buffer, '\0', USUAL_NAME_SIZE)) {
        size = elf_file_read_into(search->file, buffer, LONGEST_NAME, position);
    }
    if (size <= 0 || offset >= strings->sh_size) {
        return NULL;
    }
    buffer[size] = '\0';
    return buffer;
}

/* What follows an @ is a symbol version. */
static const char *copy_without_version(struct arena *arena, const char *name) {
    size_t length = (size_t)(strchrnul(name, '@') - name);
    char *copy = length > 0 ? arena_allocate(arena, 1, length + 1) : NULL;
    return copy ? memcpy(copy, name, length) : NULL;
}

static void count_function(struct arena *arena, struct match *match, uint64_t identity) {
    const struct function *known = match->functions;
    while (known && known->identity != identity) {
        known = known->next;
    }
    struct function *added = identity && !known ? ARENA_NEW(arena, struct function, 1) : NULL;
    if (added) {
        *added = (struct function){identity, match->functions};
        match->other_functions += match->functions != NULL;
        match->functions = added;
    }
}

static void offer_symbol(const struct search *search, const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF) {
        return;
    }
    const char *name = NULL;
    uint64_t identity = 0;
    for (size_t i = first_query_from(search, symbol->st_value);
         i < search->count && search->queries[i].address - symbol->st_value < symbol->st_size;
         i++) {
        if (!name) {
            const char *whole = read_name(search, search->strings, symbol->st_name);
            if (!whole || !(name = copy_without_version(search->file->arena, whole))) {
                return;
            }
            /* An indirect function has the address of the code that chooses its implementation. */
            identity = type == STT_FUNC ? aliases_identity(whole, ELF64_ST_BIND(symbol->st_info),
                                                           search->linker_can_fold)
                                        : 0;
        }
        struct match *match = &search->matches[i];
        if (!match->name || symbol->st_size < match->size) {
            *match = (struct match){symbol->st_size, name};
        }
        if (symbol->st_size == match->size) {
            match->name = aliases_is_preferred(name, match->name) ? name : match->name;
            count_function(search->file->arena, match, identity);
        }
    }
}

static void discount_function(const struct search *search, uint64_t identity) {
    for (struct match *match = search->matches; match < search->matches + search->count; match++) {
        for (struct function *known = match->functions; known && match->other_functions > 0;
             known = known->next) {
            if (identity != 0 && known->identity == identity) {
                known->identity = 0;
                match->other_functions--;
            }
        }
    }
}

/* A name that is exported in several versions is an alias of the function behind each. Only GNU ld
 * spells versions out in the symbol table, so for other linkers the loader's tables are asked. */
static void discount_versioned_names(const struct search *search) {
    enum { OLD_VERSION = 0x8000 };
    const struct elf_file *file = search->file;
    const Elf64_Shdr *table = elf_file_section(file, SHT_DYNSYM);
    const Elf64_Shdr *section = elf_file_section(file, SHT_GNU_versym);
    bool any_folded = false;
    for (size_t i = 0; i < search->count; i++) {
        any_folded |= search->matches[i].other_functions > 0;
    }
    if (!any_folded || !search->linker_can_fold || !section || !table ||
        table->sh_link >= file->section_count) {
        return;
    }
    const Elf64_Versym *versions = elf_file_read(file, section->sh_offset, section->sh_size);
    for (size_t i = 0; versions && i < section->sh_size / sizeof *versions; i++) {
        Elf64_Sym symbol;
        const char *name = NULL;
        if ((versions[i] & OLD_VERSION) &&
            elf_file_read_into(file, &symbol, sizeof symbol,
                               table->sh_offset + i * sizeof symbol) == sizeof symbol &&
            (name = read_name(search, &file->sections[table->sh_link], symbol.st_name))) {
            discount_function(search, aliases_identity(name, STB_GLOBAL, true));
        }
    }
}

static const void *read_section(const void *file, const char *name, size_t *size) {
    const Elf64_Shdr *section = elf_file_named_section(file, name);
    *size = section ? section->sh_size : 0;
    return section ? elf_file_read(file, section->sh_offset, section->sh_size) : NULL;
}

bool symbols_look_up(const struct elf_file *file, uint32_t table_type,
                     const struct symbol_query *queries, size_t count) {
    const Elf64_Shdr *table = elf_file_section(file, table_type);
    if (!table || table->sh_link >= file->section_count || count == 0) {
        return false;
    }
    struct search search = {file,    &file->sections[table->sh_link],
                            queries, ARENA_NEW(file->arena, struct match, count),
                            count,   ARENA_NEW(file->arena, char, LONGEST_NAME + 1)};
    search.linker_can_fold = aliases_linker_can_fold(file, read_section);
    index_queries(&search);
    uint64_t total = table->sh_size / sizeof(Elf64_Sym);
    size_t batch = total < SYMBOLS_PER_READ ? total : SYMBOLS_PER_READ;
    Elf64_Sym *symbols = ARENA_NEW(file->arena, Elf64_Sym, batch);
    for (uint64_t done = 0; done < total; done += batch) {
        batch = total - done < batch ? total - done : batch;
        size_t size = batch * sizeof *symbols;
        if (file->arena->failed ||
            elf_file_read_into(file, symbols, size, table->sh_offset + done * sizeof *symbols) !=
                (ssize_t)size) {
            return false;
        }
        for (size_t i = 0; i < batch; i++) {
            offer_symbol(&search, &symbols[i]);
        }
    }
    if (!file->arena->failed) {
        discount_versioned_names(&search);
    }
    for (size_t i = 0; !file->arena->failed && i < count; i++) {
        *queries[i].name = search.matches[i].name;
        *queries[i].folded_with = search.matches[i].other_functions;
    }
    return true;
}

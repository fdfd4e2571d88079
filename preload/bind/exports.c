#include "bind/exports.h"

#include "base/system.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
};

static struct tables read_tables(const struct image *image) {
    struct tables tables = {0};
    const Elf64_Phdr *header = image_header(image, PT_DYNAMIC);
    const Elf64_Dyn *entry = header ? (const void *)(image->bias + header->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the bias in place, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *table = (const void *)(image_holds(image, value) ? value : value + image->bias);
        if (entry->d_tag == DT_SYMTAB) {
            tables.symbols = table;
        } else if (entry->d_tag == DT_STRTAB) {
            tables.names = table;
        } else if (entry->d_tag == DT_GNU_HASH) {
            tables.gnu_hash = table;
        } else if (entry->d_tag == DT_HASH) {
            tables.old_hash = table;
        }
    }
    return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name) {
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

static uint32_t search_gnu_hash(const struct tables *tables, const char *name) {
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++) {
        hash = hash * 33 + (uint8_t)*letter;
    }
    uint32_t bucket_count = tables->gnu_hash[0];
    uint32_t first_symbol = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    uint32_t index = bucket_count > 0 ? buckets[hash % bucket_count] : 0;
    for (; index != 0; index++) {
        /* The low bit of a chain's word marks its end. */
        uint32_t word = buckets[bucket_count + index - first_symbol];
        if ((word | 1) == (hash | 1) && defines(tables, index, name)) {
            return index;
        }
        if (word & 1) {
            break;
        }
    }
    return 0;
}

/* The old table is rare enough that only its count of symbols is worth using. */
static uint32_t search_all(const struct tables *tables, const char *name) {
    for (uint32_t index = 1; index < tables->old_hash[1]; index++) {
        if (defines(tables, index, name)) {
            return index;
        }
    }
    return 0;
}

static const Elf64_Sym *find_symbol(const struct image *image, const char *name) {
    struct tables tables = read_tables(image);
    if (!tables.symbols || !tables.names) {
        return NULL;
    }
    uint32_t index = tables.gnu_hash   ? search_gnu_hash(&tables, name)
                     : tables.old_hash ? search_all(&tables, name)
                                       : 0;
    return index != 0 ? &tables.symbols[index] : NULL;
}

void *exports_find_in(const struct image *image, const char *name) {
    const Elf64_Sym *symbol = find_symbol(image, name);
    return symbol ? (void *)(image->bias + symbol->st_value) : NULL;
}

static struct export find_permanent(const char *name, bool behind) {
    size_t count;
    const struct image *images = image_permanent_list(&count);
    bool passed_ours = false;
    for (const struct image *image = images; image < images + count; image++) {
        void *address = !image->ours && passed_ours == behind ? exports_find_in(image, name) : NULL;
        if (address) {
            return (struct export){address, image};
        }
        passed_ours |= image->ours;
    }
    return (struct export){0};
}

struct export exports_find_ahead(const char *name) {
    return find_permanent(name, false);
}

struct export exports_find_behind(const char *name) {
    return find_permanent(name, true);
}

struct search {
    const char *name;
    void *address;
};

static int search_loaded(struct dl_phdr_info *loaded, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    struct image image;
    image_describe(loaded, &image);
    search->address = image.ours ? NULL : exports_find_in(&image, search->name);
    return search->address != NULL;
}

void *exports_find_anywhere(const char *name) {
    struct search search = {name, NULL};
    dl_iterate_phdr(search_loaded, &search);
    return search.address;
}

bool exports_withdraw_unless_behind(const char *const *names, size_t count) {
    const struct image *ours = image_find_permanent((uintptr_t)search_loaded);
    uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
    uintptr_t writable = 0;
    int protection = 0;
    bool done = ours != NULL;
    for (size_t i = 0; done && i < count; i++) {
        Elf64_Sym *symbol = (Elf64_Sym *)find_symbol(ours, names[i]);
        if (!symbol || exports_find_behind(names[i]).address) {
            continue;
        }
        uintptr_t page = (uintptr_t)&symbol->st_value & ~page_mask;
        if (page != writable) {
            if (writable) {
                system_protect(writable, page_mask + 1, protection);
            }
            protection =
                PROT_READ | (image_readable_bytes(ours, (uintptr_t)symbol, PF_X) ? PROT_EXEC : 0);
            done = system_protect(page, page_mask + 1, protection | PROT_WRITE) == 0;
            writable = done ? page : 0;
        }
        if (done) {
            /* The loader passes over a symbol that has no value. */
            symbol->st_value = 0;
        }
    }
    if (writable) {
        system_protect(writable, page_mask + 1, protection);
    }
    return done;
}

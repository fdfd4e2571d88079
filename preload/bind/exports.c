#include "bind/exports.h"

#include <string.h>

static bool defines(const struct dynamic_tables *tables, uint32_t index, const char *name,
                    unsigned type) {
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == type &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

static uint32_t search_gnu_hash(const struct dynamic_tables *tables, const char *name,
                                unsigned type) {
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
        if ((word | 1) == (hash | 1) && defines(tables, index, name, type)) {
            return index;
        }
        if (word & 1) {
            break;
        }
    }
    return 0;
}

/* The old table is rare enough that only its count of symbols is worth using. */
static uint32_t search_all(const struct dynamic_tables *tables, const char *name, unsigned type) {
    for (uint32_t index = 1; index < tables->old_hash[1]; index++) {
        if (defines(tables, index, name, type)) {
            return index;
        }
    }
    return 0;
}

static const Elf64_Sym *find(const struct dynamic_tables *tables, const char *name, unsigned type) {
    if (!tables->symbols || !tables->names) {
        return NULL;
    }
    uint32_t index = tables->gnu_hash   ? search_gnu_hash(tables, name, type)
                     : tables->old_hash ? search_all(tables, name, type)
                                        : 0;
    return index != 0 ? &tables->symbols[index] : NULL;
}

const Elf64_Sym *exports_find_symbol(const struct dynamic_tables *tables, const char *name) {
    return find(tables, name, STT_FUNC);
}

const Elf64_Sym *exports_find_variable(const struct dynamic_tables *tables, const char *name) {
    return find(tables, name, STT_OBJECT);
}

void *exports_find_in(const struct image *image, const char *name) {
    struct dynamic_tables tables = dynamic_read(image);
    const Elf64_Sym *symbol = exports_find_symbol(&tables, name);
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

const struct image *exports_libc(void) {
    const char *name = "gnu_get_libc_version";
    const struct image *behind = exports_find_behind(name).image;
    return behind ? behind : exports_find_ahead(name).image;
}

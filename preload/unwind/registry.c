#include "unwind/registry.h"

#include "base/clock.h"
#include "base/frame.h"
#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "unwind/locate.h"

#include <string.h>
#include <sys/auxv.h>

#define CHAINS 64

struct record {
    const struct record *next;
    uint64_t hash;          /* of the loader's name and the build */
    size_t build_id_offset; /* in the first page of the image, or 0 */
    struct module module;
    char path[SYSTEM_SMALLEST_PAGE - sizeof(struct module) - 24];
};

static struct record main_program;
/* A record is complete before it is linked in: the release in `add` pairs with the acquires. */
static const struct record *_Atomic chains[CHAINS];
static _Atomic uint32_t last_id = FRAME_MAIN_MODULE;
static void (*watcher)(const struct image *image, const struct module *module);

/* Returns the segment's contents, or NULL if they are not all in memory. */
static const void *contents(const struct image *image, const Elf64_Phdr *header) {
    uintptr_t address = image->bias + header->p_vaddr;
    return image_readable_bytes(image, address, 0) >= header->p_filesz ? (void *)address : NULL;
}

static void read_build(const struct image *image, struct module_build *build) {
    build->fingerprint = 0;
    build->id_size = 0;
    for (size_t i = 0; i < image->header_count; i++) {
        const Elf64_Phdr *header = &image->headers[i];
        const void *notes = header->p_type == PT_NOTE ? contents(image, header) : NULL;
        if (notes && module_find_build_id(build, notes, header->p_filesz, header->p_align)) {
            return;
        }
    }
    const Elf64_Phdr *header = image_header(image, PT_GNU_EH_FRAME);
    const void *table = header ? contents(image, header) : NULL;
    size_t size = table ? header->p_filesz : 0;
    build->fingerprint =
        module_fingerprint(image->headers, image->header_count, table,
                           size < MODULE_FINGERPRINT_BYTES ? size : MODULE_FINGERPRINT_BYTES);
}

static void fill_module(struct module *module, const struct image *image, uint32_t id) {
    module->id = id;
    module->bias = image->bias;
    module->first_seen = clock_calendar();
    read_build(image, &module->build);
    for (size_t i = 0; i < image->header_count; i++) {
        const Elf64_Phdr *header = &image->headers[i];
        if (header->p_type == PT_LOAD && (header->p_flags & PF_X) &&
            module->segment_count < MODULE_MAX_SEGMENTS) {
            module->segments[module->segment_count++] =
                (struct module_segment){header->p_vaddr, header->p_memsz, header->p_offset};
        }
    }
}

void registry_start(void) {
    size_t count;
    struct image *image = image_permanent_list(&count);
    fill_module(&main_program.module, image, FRAME_MAIN_MODULE);
    atomic_init(&image->module, &main_program.module);
    /* With no interpreter base, the kernel started ld.so itself, and /proc names that. */
    if (getauxval(AT_BASE) == 0 ||
        system_read_link("/proc/self/exe", main_program.path, sizeof main_program.path) < 0) {
        const char *path = (const char *)getauxval(AT_EXECFN);
        system_absolute_path(path ? path : "", main_program.path, sizeof main_program.path);
    }
}

void registry_watch(void (*on_new)(const struct image *image, const struct module *module)) {
    watcher = on_new;
}

static const struct record *find(const struct record *record, uint64_t hash,
                                 const struct module_build *build) {
    while (record && (record->hash != hash || !module_same_build(&record->module.build, build))) {
        record = record->next;
    }
    return record;
}

static size_t find_build_id_offset(const struct image *image, const struct module_build *build) {
    const char *page = (const char *)(image->start & ~(SYSTEM_SMALLEST_PAGE - 1));
    const char *id = build->id_size > 0 && image_readable_bytes(image, image->start, 0) > 0
                         ? memmem(page, SYSTEM_SMALLEST_PAGE, build->id, build->id_size)
                         : NULL;
    return id ? (size_t)(id - page) : 0;
}

static COLD const struct record *add(const struct image *image, uint64_t hash) {
    /* Relaxed order is enough, since the counter only hands out numbers. */
    if (atomic_load_explicit(&last_id, memory_order_relaxed) >= FRAME_RECORD_MODULE) {
        return NULL;
    }
    struct record *record = system_map(sizeof *record);
    if (!record) {
        return NULL;
    }
    record->hash = hash;
    fill_module(&record->module, image,
                atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1);
    record->build_id_offset = find_build_id_offset(image, &record->module.build);
    if (strchr(image->name, '/')) {
        system_absolute_path(image->name, record->path, sizeof record->path);
    } else {
        text_format(record->path, sizeof record->path, "%s", image->name);
    }
    const struct record *_Atomic *chain = &chains[hash % CHAINS];
    const struct record *rival = NULL;
    record->next = atomic_load_explicit(chain, memory_order_acquire);
    while (record->module.id < FRAME_RECORD_MODULE &&
           !(rival = find(record->next, hash, &record->module.build))) {
        if (atomic_compare_exchange_weak_explicit(chain, &record->next, record,
                                                  memory_order_acq_rel, memory_order_acquire)) {
            if (watcher) {
                watcher(image, &record->module);
            }
            return record;
        }
    }
    system_unmap(record, sizeof *record);
    return rival;
}

const struct module *registry_identify(struct image *image) {
    struct module_build build;
    read_build(image, &build);
    uint64_t hash = hash_bytes(build.fingerprint, build.id, build.id_size);
    hash = hash_bytes(hash, image->name, strlen(image->name));
    const struct record *record =
        find(atomic_load_explicit(&chains[hash % CHAINS], memory_order_acquire), hash, &build);
    if (!record && !(record = add(image, hash))) {
        return NULL;
    }
    /* Pairs with the acquire in find_span. */
    atomic_store_explicit(&image->module, &record->module, memory_order_release);
    return &record->module;
}

bool registry_is_loaded(const struct module *module, uintptr_t address, uintptr_t bias) {
    const struct record *record =
        (const void *)((const char *)module - offsetof(struct record, module));
    struct library_location library;
    if (!locate_library(address, &library) || library.bias != bias) {
        return false;
    }
    /* As a rule two comparisons settle it. Whatever is there, its first page can be read. */
    if (LIKELY(record->build_id_offset != 0 && strcmp(library.name, record->path) == 0)) {
        return memcmp((const char *)library.start + record->build_id_offset, module->build.id,
                      module->build.id_size) == 0;
    }
    struct image image;
    return image_find_transient(address, &image) && registry_identify(&image) == module;
}

static const struct record *find_by_id(uint32_t id) {
    for (size_t i = 0; i < CHAINS; i++) {
        const struct record *record = atomic_load_explicit(&chains[i], memory_order_acquire);
        for (; record; record = record->next) {
            if (record->module.id == id) {
                return record;
            }
        }
    }
    return NULL;
}

const struct module *registry_describe(uint32_t id, const char **path) {
    const struct record *record = id == FRAME_MAIN_MODULE ? &main_program : find_by_id(id);
    if (!record) {
        return NULL;
    }
    *path = record->path;
    return &record->module;
}

#include "target/version1.h"

#include "base/frame.h"
#include "base/system.h"
#include "ledger/blocks.h"
#include "ledger/sites.h"
#include "support/error.h"
#include "support/keyed.h"
#include "support/memory.h"
#include "target/version1_format.h"

struct conversion {
    char *extents[VERSION1_EXTENTS];
    const struct version1_header *header;
    uint64_t unfiled_extents, mapped_bytes;
    uint64_t budget; /* the bytes of records that may still be seen; a cycle uses it up */
    VECTOR(const struct version1_module *) modules;
    struct keyed site_numbers;
    VECTOR(ledger_ref) sites; /* the new one for each number */
    uint64_t block_count;
    struct ledger *ledger;
};

/* sites_intern_stack passes no context to the function that describes a module. */
static _Thread_local const struct conversion *current;

static uint64_t position_of(const struct ledger_source *source, unsigned extent) {
    uint64_t table = source->handle ? source->handle + VERSION1_EXTENTS_IN_HANDLE
                                    : offsetof(struct version1_header, file_offsets);
    return ledger_source_word(source, table + extent * sizeof(uint64_t));
}

static bool read_extents(struct conversion *old, const struct ledger_source *source) {
    for (unsigned extent = 0; extent < VERSION1_EXTENTS; extent++) {
        uint64_t position = old->unfiled_extents >> extent & 1 ? 0 : position_of(source, extent);
        if (position == 0 && extent != 0) {
            continue;
        }
        size_t size = ledger_extent_size(extent);
        old->mapped_bytes += size;
        if (extent >= LEDGER_RECORD_EXTENTS && !source->with_blocks) {
            continue;
        }
        /* The newest extent of each kind may have been given its offset just before a kill. */
        bool is_newest =
            extent != 0 && ((extent + 1) % LEDGER_RECORD_EXTENTS == 0 ||
                            extent + 1 == VERSION1_EXTENTS || !position_of(source, extent + 1));
        if (!(old->extents[extent] = ledger_source_read(source, position, size)) && !is_newest) {
            return false;
        }
        old->budget += old->extents[extent] ? size : 0;
        old->header = (void *)old->extents[0];
        old->unfiled_extents = source->handle ? 0 : old->header->unfiled_extents;
    }
    return true;
}

/* Whether the reference leads to a record. One in an extent that the file never got does not. */
static bool leads_on(const struct conversion *old, ledger_ref ref) {
    unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
    return ref != 0 && !(extent < LEDGER_RECORD_EXTENTS && old->unfiled_extents >> extent & 1);
}

static bool fits(const struct conversion *old, ledger_ref ref, size_t size) {
    unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
    return extent < LEDGER_RECORD_EXTENTS && old->extents[extent] &&
           ledger_ref_offset(ref) + size <= ledger_extent_size(extent);
}

static const void *next_record(struct conversion *old, ledger_ref ref, size_t size) {
    if (old->budget < size || !fits(old, ref, size)) {
        return NULL;
    }
    old->budget -= size;
    return old->extents[ref >> LEDGER_REF_EXTENT_SHIFT] + ledger_ref_offset(ref);
}

static bool list_modules(struct conversion *old) {
    for (ledger_ref ref = old->header->modules; leads_on(old, ref);) {
        const struct version1_module *record = next_record(old, ref, sizeof *record);
        if (!record || record->path_size - 1 >= SYSTEM_SMALLEST_PAGE ||
            !fits(old, ref, sizeof *record + record->path_size) ||
            record->path[record->path_size - 1] != '\0') {
            return false;
        }
        VECTOR_PUSH(old->modules, record);
        ref = record->next;
    }
    return true;
}

/* A missing module is damage, unless a part of the ledger never got into the file. */
static const struct module *describe_module(uint32_t id, const char **path) {
    static _Thread_local struct module missing;
    FOR_EACH (record, current->modules) {
        if ((*record)->module.id == id) {
            *path = (*record)->path;
            return &(*record)->module;
        }
    }
    *path = "unknown";
    missing.id = id;
    return current->unfiled_extents != 0 ? &missing : NULL;
}

static void convert_site(struct conversion *old, ledger_ref old_ref,
                         const struct version1_site *site, ledger_ref ref) {
    struct ledger_site *fresh = ledger_record(old->ledger, ref);
    memcpy(&fresh->allocated, &site->allocated, sizeof site->allocated);
    memcpy(&fresh->freed_soon, &site->freed_soon, sizeof site->freed_soon);
    memcpy(&fresh->freed_late, &site->freed_late, sizeof site->freed_late);
    fresh->peak_stamp = site->peak_stamp;
    fresh->live_at_peak = site->live_at_peak;
    if (keyed_add(&old->site_numbers, &old_ref, sizeof old_ref) == old->sites.count) {
        VECTOR_PUSH(old->sites, ref);
    }
}

static bool convert_stack(struct conversion *old, const struct version1_stack *stack) {
    ledger_ref fresh =
        sites_intern_stack(old->ledger, 0, stack->frames, stack->depth, describe_module);
    for (ledger_ref ref = stack->sites; fresh != 0 && leads_on(old, ref);) {
        const struct version1_site *site = next_record(old, ref, sizeof *site);
        if (!site || site->size_class > 63 || site->rate == 0) {
            return false;
        }
        struct site_key key = {site->rate, (uint8_t)site->size_class, SITE_HEAP,
                               site->lane % LEDGER_LANES};
        convert_site(old, ref, site, sites_intern(old->ledger, fresh, key));
        ref = site->next;
    }
    return fresh != 0;
}

static bool convert_stacks(struct conversion *old) {
    VECTOR(ledger_ref) waiting = {0};
    for (size_t i = 0; i < COUNT_OF(old->header->roots); i++) {
        VECTOR_PUSH(waiting, old->header->roots[i]);
    }
    bool sound = true;
    while (sound && waiting.count > 0) {
        ledger_ref ref = waiting.items[--waiting.count];
        if (!leads_on(old, ref)) {
            continue;
        }
        const struct version1_stack *stack = next_record(old, ref, sizeof *stack);
        sound = stack && stack->depth - 1 <= FRAME_MAX_DEPTH &&
                fits(old, ref, sizeof *stack + stack->depth * sizeof *stack->frames) &&
                convert_stack(old, stack);
        for (size_t i = 0; sound && i < COUNT_OF(stack->children); i++) {
            VECTOR_PUSH(waiting, stack->children[i]);
        }
    }
    free(waiting.items);
    return sound;
}

/* Blocks get new keys, since those of a damaged file could all fall into one bucket. */
static void convert_block(void *context, const struct ledger_block *block) {
    struct conversion *old = context;
    uint32_t number = keyed_find(&old->site_numbers, &block->site, sizeof block->site);
    if (number != KEYED_ABSENT) {
        struct ledger_block fresh = *block;
        fresh.key = 64 * ++old->block_count;
        fresh.site = old->sites.items[number];
        struct ledger_entry *entry = blocks_claim(old->ledger, fresh.key);
        if (!entry) {
            memory_exhausted();
        }
        blocks_publish(entry, &fresh);
    }
}

static bool convert(struct conversion *old) {
    const struct version1_header *header = old->header;
    if (header->magic != LEDGER_MAGIC) {
        return FAIL("it is starting or ending. Try again.");
    }
    if (!(old->ledger = ledger_create(&header->identity, UINT64_MAX, (struct ledger_home){0}))) {
        memory_exhausted();
    }
    struct ledger_header *fresh = ledger_header(old->ledger);
    fresh->has_history = false;
    fresh->period = header->period;
    fresh->peak_bytes = header->peak_bytes;
    fresh->latest_sample = header->latest_sample;
    /* The time of the exit is unknown, and 0 would mean that there was none. */
    fresh->exited = header->has_exited ? header->latest_sample + (header->latest_sample == 0) : 0;
    for (size_t kind = 0; kind < VERSION1_LOSS_KINDS; kind++) {
        fresh->losses[kind] = header->losses[kind];
    }
    /* An entry that no writer uses stands for the extents that the file never got. */
    fresh->directory[LEDGER_EXTENTS - 1].is_unfiled = old->unfiled_extents != 0;
    current = old;
    bool sound = list_modules(old) && convert_stacks(old);
    sites_add_module(old->ledger, FRAME_MAIN_MODULE, describe_module);
    current = NULL;
    convert_site(old, offsetof(struct version1_header, overflow) / LEDGER_REF_UNIT,
                 &header->overflow, LEDGER_OVERFLOW_SITE);
    for (unsigned extent = LEDGER_RECORD_EXTENTS; sound && extent < VERSION1_EXTENTS; extent++) {
        blocks_visit_level(old->extents[extent],
                           old->extents[extent] ? ledger_extent_size(extent) : 0, convert_block,
                           old);
    }
    return sound || FAIL(LEDGER_SOURCE_DAMAGED);
}

bool version1_copy(const struct ledger_source *source, struct ledger *copy,
                   uint64_t *mapped_bytes) {
    struct conversion old = {0};
    bool converted = read_extents(&old, source) && convert(&old);
    for (unsigned extent = 0; extent < VERSION1_EXTENTS; extent++) {
        free(old.extents[extent]);
        const char *fresh = converted ? ledger_extent(old.ledger, extent) : NULL;
        size_t size = ledger_extent_size(extent);
        copy->extents[extent] = fresh ? memcpy(ledger_source_allocate(size), fresh, size) : NULL;
    }
    if (old.ledger) {
        ledger_destroy(old.ledger);
    }
    *mapped_bytes = old.mapped_bytes;
    free(old.modules.items);
    free(old.sites.items);
    keyed_free(&old.site_numbers);
    return converted;
}

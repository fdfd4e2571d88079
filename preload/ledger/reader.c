#include "ledger/reader.h"

#include "ledger/block_map.h"
#include "ledger/blocks.h"
#include "ledger/history.h"
#include "ledger/tally.h"

#include <string.h>

struct extent {
    char *base; /* NULL unless the ledger has it, and it is of the kind that was asked for */
    size_t size;
};

struct walk {
    const struct ledger *ledger;
    uint64_t peak;
    void (*visit_site)(void *context, const struct site_reading *site);
    void (*visit_module)(void *context, const struct module *module, const char *path);
    void *context;
    /* This is how many more sites the walk may see. A cycle uses it up. */
    uint64_t budget;
    unsigned budgeted_extents;
};

/* Pairs with the release in link_record, and with that in add_table. */
static ledger_ref follow(const _Atomic ledger_ref *link) {
    return atomic_load_explicit(link, memory_order_acquire);
}

static struct extent extent_of_kind(const struct ledger *ledger, unsigned number,
                                    enum extent_kind kind) {
    char *base = number < LEDGER_EXTENTS ? ledger_extent(ledger, number) : NULL;
    const struct ledger_directory_entry *entry =
        base ? &ledger_header(ledger)->directory[number] : NULL;
    return entry && entry->kind == kind ? (struct extent){base, entry->size} : (struct extent){0};
}

static const void *record_at(const struct ledger *ledger, ledger_ref ref, size_t size) {
    struct extent extent = extent_of_kind(ledger, ref >> LEDGER_REF_EXTENT_SHIFT, EXTENT_RECORDS);
    size_t offset = ledger_ref_offset(ref);
    return offset + size <= extent.size ? extent.base + offset : NULL;
}

const void *reader_record(const struct ledger *ledger, ledger_ref ref, size_t size) {
    return record_at(ledger, ref, size);
}

const char *reader_string(const struct ledger *ledger, ledger_ref ref) {
    const struct ledger_string *string = ref != 0 ? record_at(ledger, ref, sizeof *string) : NULL;
    /* The load is relaxed, since the link to a site has published the string. */
    uint32_t tag = string ? atomic_load_explicit(&string->tag, memory_order_relaxed) : 0;
    size_t size = (size_t)record_units(tag) * LEDGER_REF_UNIT;
    return tag >> RECORD_KIND_SHIFT == RECORD_STRING && size > 0 && record_at(ledger, ref, size) &&
                   memchr(string->text, '\0', size - sizeof *string)
               ? string->text
               : "";
}

bool reader_source_frame(const struct ledger *ledger, uint64_t frame, struct source_frame *source) {
    uint64_t ref = frame_address(frame);
    const struct ledger_source_frame *record =
        ref != 0 && ref <= UINT32_MAX ? record_at(ledger, (ledger_ref)ref, sizeof *record) : NULL;
    /* The load is relaxed, since the link to the stack has published the record. */
    if (!record || atomic_load_explicit(&record->tag, memory_order_relaxed) >> RECORD_KIND_SHIFT !=
                       RECORD_SOURCE_FRAME) {
        return false;
    }
    *source = (struct source_frame){reader_string(ledger, record->function),
                                    reader_string(ledger, record->file), record->line,
                                    record->first_line};
    return true;
}

/* Whether the state file never got this record. What hangs from it is lost, but that is no damage.
 */
static bool is_unfiled(const struct ledger *ledger, ledger_ref ref) {
    unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
    return extent < LEDGER_EXTENTS && !ledger_extent(ledger, extent) &&
           ledger_header(ledger)->directory[extent].is_unfiled;
}

static const struct ledger_site *next_site(struct walk *walk, ledger_ref ref) {
    /* The ledger may have grown since the walk began, so extents are counted only when needed. */
    while (walk->budget == 0) {
        if (walk->budgeted_extents == LEDGER_EXTENTS) {
            return NULL;
        }
        walk->budget = extent_of_kind(walk->ledger, walk->budgeted_extents++, EXTENT_RECORDS).size /
                       sizeof(struct ledger_site);
    }
    walk->budget--;
    return record_at(walk->ledger, ref, sizeof(struct ledger_site));
}

static struct site_values read_values(const struct ledger_site *site, uint64_t peak) {
    struct site_values values;
    values.short_lived_objects = tally_load(&site->freed_soon.objects);
    values.short_lived_bytes = tally_load(&site->freed_soon.bytes);
    uint64_t freed_objects = values.short_lived_objects + tally_load(&site->freed_late.objects);
    uint64_t freed_bytes = values.short_lived_bytes + tally_load(&site->freed_late.bytes);
    values.allocated_objects = tally_load(&site->allocated.objects);
    values.allocated_bytes = tally_load(&site->allocated.bytes);
    /* In a copy, the frees may be a moment newer than the allocations. */
    values.live_objects =
        values.allocated_objects > freed_objects ? values.allocated_objects - freed_objects : 0;
    values.live_bytes =
        values.allocated_bytes > freed_bytes ? values.allocated_bytes - freed_bytes : 0;
    /* These loads are relaxed. In the middle of peak_save_share they give the share of the previous
     * peak. */
    bool changed = atomic_load_explicit(&site->peak_stamp, memory_order_relaxed) >= peak;
    values.peak_bytes = changed ? atomic_load_explicit(&site->live_at_peak, memory_order_relaxed)
                                : values.live_bytes;
    return values;
}

static bool visit_sites_of(struct walk *walk, ledger_ref stack, ledger_ref first) {
    for (ledger_ref ref = first; ref != 0 && !is_unfiled(walk->ledger, ref);) {
        const struct ledger_site *site = next_site(walk, ref);
        if (!site || site->key.size_class > 63) {
            return false;
        }
        struct site_reading reading = {
            ref, stack, site->key.size_class, site->key.rate, read_values(site, walk->peak),
            follow(&site->history),
            /* These are only a hint, so the loads are relaxed. */
            atomic_load_explicit(&site->size_rises, memory_order_relaxed),
            atomic_load_explicit(&site->size_falls, memory_order_relaxed),
            site_kind_is_heap(site->key.kind) ? SITE_HEAP : site->key.kind, site->key.thread_name};
        if (reading.values.allocated_objects != 0 && reading.kind < SITE_KINDS) {
            walk->visit_site(walk->context, &reading);
        }
        ref = site->next;
    }
    return true;
}

static bool visit_stack(struct walk *walk, ledger_ref ref, const void *record, size_t size) {
    const struct ledger_stack *stack = record;
    return size > sizeof *stack && visit_sites_of(walk, ref, follow(&stack->sites));
}

static bool visit_module(struct walk *walk, ledger_ref ref, const void *record, size_t size) {
    (void)ref;
    const struct ledger_module *module = record;
    if (size < sizeof *module) {
        return false;
    }
    /* Pairs with the release in copy_module. */
    uint32_t path_size = atomic_load_explicit(&module->path_size, memory_order_acquire);
    if (path_size == 0) {
        return true;
    }
    if (sizeof *module + path_size > size || module->path[path_size - 1] != '\0' ||
        module->module.segment_count > MODULE_MAX_SEGMENTS ||
        module->module.build.id_size > MODULE_MAX_BUILD_ID) {
        return false;
    }
    walk->visit_module(walk->context, &module->module, module->path);
    return true;
}

static bool visit_records(struct walk *walk, enum record_kind kind,
                          bool (*visit)(struct walk *walk, ledger_ref ref, const void *record,
                                        size_t size)) {
    size_t offset = ledger_ref_offset(ledger_header(walk->ledger)->first_record);
    for (unsigned number = 0; number < LEDGER_EXTENTS; number++, offset = 0) {
        struct extent extent = extent_of_kind(walk->ledger, number, EXTENT_RECORDS);
        /* The load is relaxed, since a tag says only where the next record is. */
        for (uint32_t tag; offset + LEDGER_REF_UNIT <= extent.size &&
                           (tag = atomic_load_explicit((record_tag *)(extent.base + offset),
                                                       memory_order_relaxed));) {
            size_t size = (size_t)record_units(tag) * LEDGER_REF_UNIT;
            ledger_ref ref =
                number << LEDGER_REF_EXTENT_SHIFT | (ledger_ref)(offset / LEDGER_REF_UNIT);
            if (size == 0 || offset + size > extent.size ||
                (tag >> RECORD_KIND_SHIFT == kind &&
                 !visit(walk, ref, extent.base + offset, size))) {
                return false;
            }
            offset += size;
        }
    }
    return true;
}

bool reader_visit_sites(const struct ledger *ledger,
                        void (*visit)(void *context, const struct site_reading *site),
                        void *context) {
    struct walk walk = {ledger, ledger_peak_bytes(ledger), .visit_site = visit, .context = context};
    return visit_records(&walk, RECORD_STACK, visit_stack) &&
           visit_sites_of(&walk, 0, LEDGER_OVERFLOW_SITE);
}

/* Returns NULL unless there is a whole stack there. */
static const struct ledger_stack *stack_at(const struct ledger *ledger, ledger_ref ref,
                                           uint32_t *count) {
    struct extent extent = extent_of_kind(ledger, ref >> LEDGER_REF_EXTENT_SHIFT, EXTENT_RECORDS);
    size_t offset = ledger_ref_offset(ref);
    if (offset + sizeof(struct ledger_stack) > extent.size) {
        return NULL;
    }
    const struct ledger_stack *stack = (void *)(extent.base + offset);
    /* The load is relaxed, since the link to a site has published the stack and its parents. */
    uint32_t tag = atomic_load_explicit(&stack->tag, memory_order_relaxed);
    *count = record_units(tag) - (uint32_t)(sizeof *stack / LEDGER_REF_UNIT);
    return tag >> RECORD_KIND_SHIFT == RECORD_STACK && *count - 1 < READER_MOST_FRAMES &&
                   offset + sizeof *stack + *count * sizeof *stack->frames <= extent.size
               ? stack
               : NULL;
}

/* The new frames and parts are met innermost first, so they wait at the far end of the arrays. */
bool reader_load_stack(const struct ledger *ledger, ledger_ref ref, struct reader_stack *stack) {
    uint32_t parts = stack->part_count;
    uint32_t first_frame = READER_MOST_FRAMES;
    uint32_t first_part = READER_MOST_FRAMES;
    uint64_t marker = ref == 0 ? FRAME_OVERFLOW : 0;
    stack->part_count = stack->depth = stack->kept = 0;
    for (uint32_t count = 0;;) {
        /* Parts also give way when their room is needed. */
        while (parts > 0 &&
               (stack->parts[parts - 1].ref > ref || stack->parts[parts - 1].depth > first_frame)) {
            parts--;
        }
        if (ref == 0 || (parts > 0 && stack->parts[parts - 1].ref == ref)) {
            break;
        }
        const struct ledger_stack *record = stack_at(ledger, ref, &count);
        if (!record && is_unfiled(ledger, ref)) {
            marker = FRAME_INCOMPLETE;
            parts = 0;
            break;
        }
        /* A frame of 0 has not been written yet. */
        if (!record || record->parent >= ref || count > first_frame || record->frames[0] == 0) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            stack->frames[--first_frame] = record->frames[i];
        }
        first_part--;
        parts = parts < first_part ? parts : first_part;
        stack->parts[first_part].ref = ref;
        stack->parts[first_part].depth = count;
        ref = record->parent;
    }
    uint32_t depth = stack->kept = parts > 0 ? stack->parts[parts - 1].depth : 0;
    if (marker != 0 && first_frame > 0) {
        stack->frames[depth++] = marker;
    }
    memmove(stack->frames + depth, stack->frames + first_frame,
            (READER_MOST_FRAMES - first_frame) * sizeof *stack->frames);
    for (; first_part < READER_MOST_FRAMES; first_part++, parts++) {
        depth += stack->parts[first_part].depth;
        stack->parts[parts].ref = stack->parts[first_part].ref;
        stack->parts[parts].depth = depth;
    }
    stack->part_count = parts;
    stack->depth = depth;
    return true;
}

bool reader_visit_modules(const struct ledger *ledger,
                          void (*visit)(void *context, const struct module *module,
                                        const char *path),
                          void *context) {
    struct walk walk = {ledger, .visit_module = visit, .context = context};
    return visit_records(&walk, RECORD_MODULE, visit_module);
}

void reader_visit_blocks(const struct ledger *ledger,
                         void (*visit)(void *context, const struct ledger_block *block),
                         void *context) {
    for (unsigned number = 0; number < LEDGER_EXTENTS; number++) {
        struct extent level = extent_of_kind(ledger, number, EXTENT_BLOCKS);
        blocks_visit_level(level.base, level.size, visit, context);
        struct extent leaves = extent_of_kind(ledger, number, EXTENT_LEAVES);
        block_map_visit(leaves.base, leaves.size, visit, context);
    }
}

bool reader_find_resident_log(const struct ledger *ledger, const struct resident_log **log) {
    /* This also pairs with the exchange in resident_log_require. */
    ledger_ref ref = follow(&ledger_header(ledger)->resident);
    *log = ref != 0 ? record_at(ledger, ref, sizeof **log) : NULL;
    /* The load is relaxed, since the link has published the tag. */
    return *log ? atomic_load_explicit(&(*log)->tag, memory_order_relaxed) >> RECORD_KIND_SHIFT ==
                      RECORD_RESIDENT
                : ref == 0 || is_unfiled(ledger, ref);
}

bool reader_visit_history(const struct ledger *ledger, const struct site_reading *site,
                          void (*visit)(void *context, uint32_t bin, int64_t bytes),
                          void *context) {
    /* A cycle uses this up, and so does a chain that is longer than any writer makes. */
    size_t budget = HISTORY_MOST_BYTES;
    for (ledger_ref ref = site->history; ref != 0;) {
        const struct ledger_history *table =
            ref == LEDGER_HISTORY_LOST ? NULL : record_at(ledger, ref, sizeof *table);
        uint32_t tag = table ? atomic_load_explicit(&table->tag, memory_order_relaxed) : 0;
        size_t size = (size_t)record_units(tag) * LEDGER_REF_UNIT;
        if (tag >> RECORD_KIND_SHIFT != RECORD_HISTORY || size == 0 || size > budget ||
            !record_at(ledger, ref, size)) {
            return false;
        }
        for (uint32_t i = 0; i + 1 < record_units(tag); i++) {
            /* Pairs with the release in replace_cell. */
            uint64_t cell = atomic_load_explicit(&table->cells[i], memory_order_acquire);
            if (history_cell_bytes(cell) != 0) {
                visit(context, history_cell_bin(cell), history_cell_bytes(cell));
            }
        }
        budget -= size;
        ref = table->older;
    }
    return true;
}

static uint64_t later_of(uint64_t one, uint64_t other) {
    return one > other ? one : other;
}

void reader_summarise(const struct ledger *ledger, struct reader_summary *summary) {
    const struct ledger_header *header = ledger_header(ledger);
    *summary = (struct reader_summary){header->identity, .has_history = header->has_history != 0};
    summary->identity.command[sizeof summary->identity.command - 1] = '\0';
    summary->peak_bytes = ledger_peak_bytes(ledger);
    /* These are statistics, so the loads are relaxed. */
    summary->period = atomic_load_explicit(&header->period, memory_order_relaxed);
    summary->latest_sample = atomic_load_explicit(&header->latest_sample, memory_order_relaxed);
    uint64_t freed = atomic_load_explicit(&header->latest_free, memory_order_relaxed);
    uint64_t exited = atomic_load_explicit(&header->exited, memory_order_relaxed);
    summary->latest_event = later_of(summary->latest_sample, later_of(freed, exited));
    summary->has_exited = exited != 0;
    uint32_t python = atomic_load_explicit(&header->python, memory_order_relaxed);
    summary->python_state = (uint16_t)(python >> 16);
    summary->python_version = (uint16_t)python;
    summary->is_leased =
        ledger_lease_holds(atomic_load_explicit(&header->lease, memory_order_relaxed));
    const struct ledger_attachment *attachment =
        header->attachment ? record_at(ledger, header->attachment, sizeof *attachment) : NULL;
    if (attachment) {
        summary->is_attached = true;
        summary->attachment = attachment->figures;
    }
    for (unsigned extent = 0; extent < LEDGER_EXTENTS; extent++) {
        bool unfiled = is_unfiled(ledger, extent << LEDGER_REF_EXTENT_SHIFT);
        summary->has_unfiled_part |= unfiled;
        summary->has_unfiled_blocks |=
            unfiled && extent_kind_has_blocks(header->directory[extent].kind);
    }
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        summary->losses[kind] = atomic_load_explicit(&header->losses[kind], memory_order_relaxed);
    }
}

void reader_add_values(struct site_values *totals, const struct site_values *values) {
    totals->allocated_objects += values->allocated_objects;
    totals->allocated_bytes += values->allocated_bytes;
    totals->live_objects += values->live_objects;
    totals->live_bytes += values->live_bytes;
    totals->peak_bytes += values->peak_bytes;
    totals->short_lived_objects += values->short_lived_objects;
    totals->short_lived_bytes += values->short_lived_bytes;
}

static void add_site(void *totals, const struct site_reading *site) {
    if (site->kind == SITE_HEAP) {
        reader_add_values(totals, &site->values);
    }
}

struct site_values reader_totals(const struct ledger *ledger) {
    struct site_values totals = {0};
    reader_visit_sites(ledger, add_site, &totals);
    return totals;
}

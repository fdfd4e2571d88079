#include "ledger/reader.h"

#include "base/frame.h"
#include "ledger/blocks.h"
#include "ledger/tally.h"

/* A walk down the trie leaves at most three siblings waiting for each pair of hash bits. */
#define MOST_WAITING_STACKS (3 * 64 / LEDGER_CHILD_BITS + 4)

struct walk {
    const struct ledger *ledger;
    /* Bytes of records that the walk may still see. A cycle runs out of them. */
    uint64_t budget;
    unsigned budgeted_extents;
    uint64_t peak;
    void (*visit)(void *context, const struct site_reading *site);
    void *context;
};

/* Pairs with the release in link_record. */
static ledger_ref follow(const _Atomic ledger_ref *link) {
    return atomic_load_explicit(link, memory_order_acquire);
}

static const void *record_at(const struct ledger *ledger, ledger_ref ref, size_t size) {
    unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
    const char *base = extent < LEDGER_RECORD_EXTENTS ? ledger_extent(ledger, extent) : NULL;
    size_t offset = ledger_ref_offset(ref);
    return base && offset + size <= ledger_extent_size(extent) ? base + offset : NULL;
}

/* Returns whether the record is in an extent that the state file never got. What hangs from such a
 * record is lost, but the ledger is not damaged. */
static bool is_unfiled(const struct ledger *ledger, ledger_ref ref) {
    unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
    /* The load is relaxed, since only a copy lacks such an extent, and a copy has no writers. */
    return extent < LEDGER_RECORD_EXTENTS && !ledger_extent(ledger, extent) &&
           atomic_load_explicit(&ledger_header(ledger)->unfiled_extents, memory_order_relaxed) >>
                   extent &
               1;
}

static const void *next_record(struct walk *walk, ledger_ref ref, size_t size) {
    /* The ledger may have grown since the walk began. */
    while (walk->budget < size) {
        unsigned extent = walk->budgeted_extents++;
        if (extent >= LEDGER_RECORD_EXTENTS) {
            return NULL;
        }
        walk->budget += ledger_extent(walk->ledger, extent) ? ledger_extent_size(extent) : 0;
    }
    walk->budget -= size;
    return record_at(walk->ledger, ref, size);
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

static bool visit_sites_of(struct walk *walk, const uint64_t *frames, uint32_t depth,
                           ledger_ref first) {
    for (ledger_ref ref = first; ref != 0 && !is_unfiled(walk->ledger, ref);) {
        const struct ledger_site *site = next_record(walk, ref, sizeof *site);
        if (!site || site->size_class > 63) {
            return false;
        }
        struct site_reading reading = {
            ref, frames, depth, site->size_class, site->rate, read_values(site, walk->peak)};
        if (reading.values.allocated_objects != 0) {
            walk->visit(walk->context, &reading);
        }
        ref = site->next;
    }
    return true;
}

static bool visit_stacks_under(struct walk *walk, ledger_ref root) {
    ledger_ref waiting[MOST_WAITING_STACKS];
    size_t count = 0;
    waiting[count++] = root;
    while (count > 0) {
        ledger_ref ref = waiting[--count];
        if (is_unfiled(walk->ledger, ref)) {
            continue;
        }
        const struct ledger_stack *stack = next_record(walk, ref, sizeof *stack);
        if (!stack || stack->depth == 0 || stack->depth > FRAME_MAX_DEPTH + 1 ||
            !record_at(walk->ledger, ref, sizeof *stack + stack->depth * sizeof(uint64_t)) ||
            !visit_sites_of(walk, stack->frames, stack->depth, follow(&stack->sites)) ||
            count + COUNT_OF(stack->children) > COUNT_OF(waiting)) {
            return false;
        }
        for (size_t i = 0; i < COUNT_OF(stack->children); i++) {
            waiting[count] = follow(&stack->children[i]);
            count += waiting[count] != 0;
        }
    }
    return true;
}

bool reader_visit_sites(const struct ledger *ledger,
                        void (*visit)(void *context, const struct site_reading *site),
                        void *context) {
    static const uint64_t overflow_stack[] = {FRAME_OVERFLOW};
    struct walk walk = {
        .ledger = ledger, .peak = ledger_peak_bytes(ledger), .visit = visit, .context = context};
    const struct ledger_header *header = ledger_header(ledger);
    for (size_t i = 0; i < COUNT_OF(header->roots); i++) {
        ledger_ref root = follow(&header->roots[i]);
        if (root != 0 && !visit_stacks_under(&walk, root)) {
            return false;
        }
    }
    return visit_sites_of(&walk, overflow_stack, 1, LEDGER_OVERFLOW_SITE);
}

bool reader_visit_modules(const struct ledger *ledger,
                          void (*visit)(void *context, const struct module *module,
                                        const char *path),
                          void *context) {
    struct walk walk = {.ledger = ledger};
    for (ledger_ref ref = follow(&ledger_header(ledger)->modules);
         ref != 0 && !is_unfiled(ledger, ref);) {
        const struct ledger_module *record = next_record(&walk, ref, sizeof *record);
        if (!record || record->path_size == 0 ||
            !record_at(ledger, ref, sizeof *record + record->path_size) ||
            record->path[record->path_size - 1] != '\0' ||
            record->module.segment_count > MODULE_MAX_SEGMENTS ||
            record->module.build.id_size > MODULE_MAX_BUILD_ID) {
            return false;
        }
        visit(context, &record->module, record->path);
        ref = record->next;
    }
    return true;
}

void reader_visit_blocks(const struct ledger *ledger,
                         void (*visit)(void *context, const struct ledger_block *block),
                         void *context) {
    blocks_visit(ledger, visit, context);
}

void reader_summarise(const struct ledger *ledger, struct reader_summary *summary) {
    const struct ledger_header *header = ledger_header(ledger);
    summary->identity = header->identity;
    summary->identity.command[sizeof summary->identity.command - 1] = '\0';
    summary->peak_bytes = ledger_peak_bytes(ledger);
    /* These loads are relaxed, since the values are only statistics. */
    summary->period = atomic_load_explicit(&header->period, memory_order_relaxed);
    summary->latest_sample = atomic_load_explicit(&header->latest_sample, memory_order_relaxed);
    summary->has_exited = atomic_load_explicit(&header->has_exited, memory_order_relaxed) != 0;
    summary->has_unfiled_part =
        atomic_load_explicit(&header->unfiled_extents, memory_order_relaxed) != 0;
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
    reader_add_values(totals, &site->values);
}

struct site_values reader_totals(const struct ledger *ledger) {
    struct site_values totals = {0};
    reader_visit_sites(ledger, add_site, &totals);
    return totals;
}

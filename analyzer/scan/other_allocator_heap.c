#include "scan/other_allocator_heap.h"

#include "base/frame.h"
#include "support/keyed.h"
#include "symbols/ranges.h"

#define WORD sizeof(uint64_t)

static uint64_t round_to_word(uint64_t address) {
    return (address + WORD - 1) / WORD * WORD;
}

static uint64_t lesser(uint64_t one, uint64_t other) {
    return one < other ? one : other;
}

static uint64_t greater(uint64_t one, uint64_t other) {
    return one > other ? one : other;
}

/* tcmalloc takes blocks for itself through new, holds some only by its own variables and drops one.
 * Such blocks are left out of the segments, so that they get no verdict. */
struct listing {
    const struct allocator_note *note;
    uint32_t module; /* the allocator's, or FRAME_NO_MODULE if no stack has it */
    struct keyed own_sites;
    range_vector blocks, own_blocks;
    const struct ledger *ledger;
    struct reader_stack stack;
};

static void find_module(void *context, const struct module *module, const char *path) {
    struct listing *listing = context;
    (void)path;
    listing->module = module->bias == listing->note->bias ? module->id : listing->module;
}

static void list_site(void *context, const struct site_reading *site) {
    struct listing *listing = context;
    reader_load_stack(listing->ledger, site->stack, &listing->stack);
    for (uint32_t i = 0; i < listing->stack.depth; i++) {
        if (frame_module(listing->stack.frames[i]) == listing->module) {
            keyed_add(&listing->own_sites, &site->ref, sizeof site->ref);
        }
    }
}

static void list_block(void *context, const struct ledger_block *block) {
    struct listing *listing = context;
    /* The key of a pool's block is odd. No allocator gives out less than a word. */
    struct range range = {block->key, round_to_word(block->key + (block->size ? block->size : 1))};
    if (range.low % WORD != 0 || range.high <= range.low) {
        return;
    }
    bool is_own = keyed_find(&listing->own_sites, &block->site, sizeof block->site) != KEYED_ABSENT;
    range_vector *list = is_own ? &listing->own_blocks : &listing->blocks;
    VECTOR_PUSH(*list, range);
}

/* The blocks are in the order of their addresses. */
static struct listing list_blocks(const struct still *still, const struct allocator_note *note) {
    const struct ledger *ledger = &still->ledger.ledger;
    struct listing listing = {note, FRAME_NO_MODULE, .ledger = ledger};
    reader_visit_modules(ledger, find_module, &listing);
    if (listing.module != FRAME_NO_MODULE) {
        reader_visit_sites(ledger, list_site, &listing);
    }
    reader_visit_blocks(ledger, list_block, &listing);
    ranges_sort(&listing.blocks);
    ranges_sort(&listing.own_blocks);
    return listing;
}

static void free_listing(struct listing *listing) {
    keyed_free(&listing->own_sites);
    free(listing->blocks.items);
    free(listing->own_blocks.items);
}

static bool is_mapped(const struct still *still, uint64_t start, uint64_t end) {
    for (const struct region *region; start < end && (region = still_region_at(still, start));) {
        start = region->end;
    }
    return start >= end;
}

static void visit_variables(const struct still *still, const struct allocator_note *note,
                            struct heap_visitor *visitor) {
    uint64_t start = round_to_word(note->data_start);
    uint64_t end = note->end / WORD * WORD;
    if (start < end && is_mapped(still, start, end)) {
        visitor->segment(visitor, start, end);
    }
}

void other_allocator_visit_blocks(const struct still *still, const struct allocator_note *note,
                                  struct heap_visitor *visitor) {
    visit_variables(still, note, visitor);
    struct listing listing = list_blocks(still, note);
    uint64_t reached = 0;
    FOR_EACH (block, listing.blocks) {
        if (block->low >= reached && is_mapped(still, block->low, block->high)) {
            visitor->segment(visitor, block->low, block->high);
            visitor->block(visitor, block->low, block->high - block->low);
            reached = block->high;
        }
    }
    free_listing(&listing);
}

/* Each range is what a chart covers, and its value is the chart's address. Any visitor gets the
 * charts as bookkeeping, since two sizes side by side can look like an address. */
static range_vector visit_charts(const struct still *still, const struct allocator_note *note,
                                 struct heap_visitor *visitor) {
    range_vector charts = {0};
    for (size_t slot = 0; slot < PAGE_CHART_SLOTS; slot++) {
        uint64_t address = still_word_at(still, (uintptr_t)note->charts + slot * WORD);
        const struct page_chart *chart =
            address % WORD == 0 ? still_bytes_at(still, address, sizeof *chart) : NULL;
        if (chart && visitor) {
            visitor->segment(visitor, address, address + sizeof *chart);
        }
        if (chart) {
            uint64_t start = chart->number * PAGE_CHART_SPAN;
            VECTOR_PUSH(charts, {start, start + PAGE_CHART_SPAN, (uintptr_t)chart});
        }
    }
    ranges_sort(&charts);
    return charts;
}

/* Returns 0 if the page is not the allocator's. */
static uint64_t usable_size_at(const range_vector *charts, uint64_t address) {
    const struct range *range = ranges_find(charts, address);
    const struct page_chart *chart = range ? (const void *)range->value : NULL;
    return chart ? (uint64_t)chart->pages[(address - range->low) / PAGE_CHART_PAGE] *
                       PAGE_CHART_SIZE_UNIT
                 : 0;
}

/* Returns the allocator's memory as runs of pages that are mapped. */
static range_vector list_runs(const struct still *still, const range_vector *charts) {
    range_vector runs = {0};
    FOR_EACH (region, still->regions) {
        FOR_EACH (chart, *charts) {
            uint64_t end = lesser(chart->high, region->end);
            for (uint64_t page = greater(chart->low, region->start); page < end;
                 page += PAGE_CHART_PAGE) {
                if (usable_size_at(charts, page) == 0) {
                    continue;
                }
                if (runs.count == 0 || runs.items[runs.count - 1].high < page) {
                    VECTOR_PUSH(runs, {page});
                }
                runs.items[runs.count - 1].high = page + PAGE_CHART_PAGE;
            }
        }
    }
    return runs;
}

range_vector other_allocator_pages(const struct still *still, const struct allocator_note *note) {
    range_vector charts = visit_charts(still, note, NULL);
    range_vector runs = list_runs(still, &charts);
    free(charts.items);
    return runs;
}

static void cut_out(range_vector *runs, const range_vector *holes) {
    range_vector parts = {0};
    FOR_EACH (run, *runs) {
        FOR_EACH (hole, *holes) {
            if (hole->low < run->high && hole->high > run->low) {
                if (run->low < hole->low) {
                    VECTOR_PUSH(parts, {run->low, hole->low});
                }
                run->low = hole->high;
            }
        }
        if (run->low < run->high) {
            VECTOR_PUSH(parts, *run);
        }
    }
    free(runs->items);
    *runs = parts;
}

/* A program may use all of a block, and so keep pointers beyond the size that it asked for. */
static void extend_to_usable_sizes(range_vector *blocks, const range_vector *charts,
                                   const range_vector *runs) {
    for (size_t i = 0; i < blocks->count; i++) {
        struct range *block = &blocks->items[i];
        const struct range *run = ranges_find(runs, block->low);
        uint64_t end = lesser(block->low + usable_size_at(charts, block->low), run ? run->high : 0);
        end = i + 1 < blocks->count ? lesser(end, block[1].low) : end;
        block->high = greater(block->high, end);
    }
}

/* A block that does not lie within a run is left out of the segments. Returns how many blocks were
 * visited. */
static size_t visit_runs(const range_vector *runs, const range_vector *blocks,
                         struct heap_visitor *visitor) {
    size_t visited = 0;
    size_t next = 0;
    uint64_t reached = 0;
    FOR_EACH (run, *runs) {
        for (; next < blocks->count && blocks->items[next].low < run->low; next++) {
            reached = greater(reached, blocks->items[next].high);
        }
        size_t first = next;
        while (next < blocks->count && blocks->items[next].high <= run->high) {
            next++;
        }
        uint64_t start = greater(reached, run->low);
        uint64_t end =
            next < blocks->count ? lesser(blocks->items[next].low, run->high) : run->high;
        if (start < end) {
            visitor->segment(visitor, start, end);
        }
        for (size_t i = first; i < next; i++) {
            const struct range *block = &blocks->items[i];
            if (block->low >= start && block->high <= end) {
                visitor->block(visitor, block->low, block->high - block->low);
                start = block->high;
                visited++;
            }
        }
    }
    return visited;
}

bool other_allocator_visit_heap(const struct still *still, const struct allocator_note *note,
                                struct heap_visitor *visitor) {
    visit_variables(still, note, visitor);
    struct listing listing = list_blocks(still, note);
    range_vector charts = visit_charts(still, note, visitor);
    range_vector runs = list_runs(still, &charts);
    cut_out(&runs, &listing.own_blocks);
    extend_to_usable_sizes(&listing.blocks, &charts, &runs);
    bool is_whole = visit_runs(&runs, &listing.blocks, visitor) == listing.blocks.count;
    free_listing(&listing);
    free(charts.items);
    free(runs.items);
    return is_whole;
}

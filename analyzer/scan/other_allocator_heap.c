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

/* An allocator may take blocks for itself through malloc or new, as tcmalloc does. */
struct listing {
    const struct allocator_note *note;
    uint32_t module; /* the allocator's, or FRAME_NO_MODULE if no stack has it */
    struct keyed own_sites;
    range_vector blocks, own_blocks;
};

static void find_module(void *context, const struct module *module, const char *path) {
    struct listing *listing = context;
    (void)path;
    listing->module = module->bias == listing->note->bias ? module->id : listing->module;
}

static void list_site(void *context, const struct site_reading *site) {
    struct listing *listing = context;
    for (uint32_t i = 0; i < site->depth; i++) {
        if (frame_module(site->frames[i]) == listing->module) {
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
    VECTOR_PUSH(listing->blocks, range);
    if (keyed_find(&listing->own_sites, &block->site, sizeof block->site) != KEYED_ABSENT) {
        VECTOR_PUSH(listing->own_blocks, range);
    }
}

/* The allocator's variables are bookkeeping, but for those that hold its own blocks. */
static void visit_variables(const struct still *still, const struct listing *listing,
                            struct heap_visitor *visitor) {
    uint64_t first = round_to_word(listing->note->data_start);
    uint64_t last = listing->note->end / WORD * WORD;
    FOR_EACH (region, still->regions) {
        uint64_t start = first > region->start ? first : region->start;
        uint64_t end = lesser(last, region->end);
        for (uint64_t at = start; region->bytes && at <= end; at += WORD) {
            if (at == end || ranges_find(&listing->own_blocks, still_word_at(still, at))) {
                if (start < at) {
                    visitor->segment(visitor, start, at);
                }
                start = at + WORD;
            }
        }
    }
}

/* Visits the allocator's variables, and returns the ledger's blocks in the order of addresses. */
static range_vector begin_visit(const struct still *still, const struct allocator_note *note,
                                struct heap_visitor *visitor) {
    const struct ledger *ledger = &still->ledger.ledger;
    struct listing listing = {note, FRAME_NO_MODULE};
    reader_visit_modules(ledger, find_module, &listing);
    if (listing.module != FRAME_NO_MODULE) {
        reader_visit_sites(ledger, list_site, &listing);
    }
    reader_visit_blocks(ledger, list_block, &listing);
    ranges_sort(&listing.blocks);
    ranges_sort(&listing.own_blocks);
    visit_variables(still, &listing, visitor);
    keyed_free(&listing.own_sites);
    free(listing.own_blocks.items);
    return listing.blocks;
}

void other_allocator_visit_blocks(const struct still *still, const struct allocator_note *note,
                                  struct heap_visitor *visitor) {
    range_vector blocks = begin_visit(still, note, visitor);
    uint64_t reached = 0;
    FOR_EACH (block, blocks) {
        if (block->low >= reached && still_bytes_at(still, block->low, block->high - block->low)) {
            visitor->segment(visitor, block->low, block->high);
            visitor->block(visitor, block->low, block->high - block->low);
            reached = block->high;
        }
    }
    free(blocks.items);
}

/* Each range is what a chart covers, and its value is the chart's address. */
static range_vector list_charts(const struct still *still, const struct allocator_note *note) {
    range_vector charts = {0};
    for (size_t slot = 0; slot < PAGE_CHART_SLOTS; slot++) {
        uint64_t address = still_word_at(still, (uintptr_t)note->charts + slot * WORD);
        const struct page_chart *chart =
            address % WORD == 0 ? still_bytes_at(still, address, sizeof *chart) : NULL;
        if (chart && chart->start % PAGE_CHART_SPAN == 0) {
            VECTOR_PUSH(charts, {chart->start, chart->start + PAGE_CHART_SPAN, (uintptr_t)chart});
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

/* Returns the allocator's memory as runs of pages, each within one region that has bytes. */
static range_vector list_runs(const struct still *still, const range_vector *charts) {
    range_vector runs = {0};
    FOR_EACH (region, still->regions) {
        FOR_EACH (chart, *charts) {
            uint64_t page = chart->low > region->start ? chart->low : region->start;
            for (; region->bytes && page < lesser(chart->high, region->end);
                 page += PAGE_CHART_PAGE) {
                if (usable_size_at(charts, page) == 0) {
                    continue;
                }
                if (runs.count == 0 || page == region->start ||
                    runs.items[runs.count - 1].high < page) {
                    VECTOR_PUSH(runs, {page});
                }
                runs.items[runs.count - 1].high = page + PAGE_CHART_PAGE;
            }
        }
    }
    return runs;
}

/* A program may use all of a block, and so keep pointers beyond the size that it asked for. */
static void extend_to_usable_sizes(range_vector *blocks, const range_vector *charts,
                                   const range_vector *runs) {
    for (size_t i = 0; i < blocks->count; i++) {
        struct range *block = &blocks->items[i];
        const struct range *run = ranges_find(runs, block->low);
        uint64_t end = lesser(block->low + usable_size_at(charts, block->low), run ? run->high : 0);
        end = i + 1 < blocks->count ? lesser(end, block[1].low) : end;
        block->high = end > block->high ? end : block->high;
    }
}

/* A block that reaches over the end of a run, as one with a guard page does, is left out of the
 * segments. Returns how many blocks were visited. */
static size_t visit_runs(const range_vector *runs, const range_vector *blocks,
                         struct heap_visitor *visitor) {
    size_t visited = 0;
    size_t next = 0;
    uint64_t reached = 0;
    FOR_EACH (run, *runs) {
        for (; next < blocks->count && blocks->items[next].low < run->low; next++) {
            reached = blocks->items[next].high > reached ? blocks->items[next].high : reached;
        }
        size_t first = next;
        while (next < blocks->count && blocks->items[next].high <= run->high) {
            next++;
        }
        uint64_t start = reached > run->low ? reached : run->low;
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
    range_vector blocks = begin_visit(still, note, visitor);
    range_vector charts = list_charts(still, note);
    range_vector runs = list_runs(still, &charts);
    extend_to_usable_sizes(&blocks, &charts, &runs);
    bool is_whole = visit_runs(&runs, &blocks, visitor) == blocks.count;
    free(blocks.items);
    free(charts.items);
    free(runs.items);
    return is_whole;
}

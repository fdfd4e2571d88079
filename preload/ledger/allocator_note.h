/* What the library knows of an allocator that replaces glibc's. A scan finds this by looking
 * through the library's data, and reads it while all threads stand still. A new layout needs a new
 * magic text. */
#ifndef HEAPPROF_LEDGER_ALLOCATOR_NOTE_H
#define HEAPPROF_LEDGER_ALLOCATOR_NOTE_H

#include <stdatomic.h>
#include <stdint.h>

#define ALLOCATOR_NOTE_MAGIC "heapprof malloc"

#define PAGE_CHART_PAGE UINT64_C(4096)
#define PAGE_CHART_PAGES UINT64_C(65536)
#define PAGE_CHART_SPAN (PAGE_CHART_PAGES * PAGE_CHART_PAGE)
#define PAGE_CHART_SIZE_UNIT 8
/* These cover a terabyte. */
#define PAGE_CHART_SLOTS 4096

/* A page's entry is 0 unless the allocator has mapped the page. Otherwise it is the usable size of
 * the blocks that start there, in units, or 1 if there have been none. One entry serves, because
 * each allocator that we know keeps blocks of different sizes on different pages. */
struct page_chart {
    uint64_t number; /* its first address over PAGE_CHART_SPAN; the address would hold a block */
    _Atomic uint32_t pages[PAGE_CHART_PAGES];
};

struct allocator_note {
    char magic[sizeof ALLOCATOR_NOTE_MAGIC];
    char name[16];         /* of the known allocator that serves malloc, or empty */
    uint32_t has_stranger; /* an object that we do not know defines malloc before any that we do */
    uint32_t is_ahead;     /* the known allocator comes before us, so no call reaches us */
    uint64_t start, end;   /* of its image */
    uint64_t bias;
    uint64_t data_start; /* its variables reach from here to the end */
    /* While every block has been sampled and all the allocator's pages are charted, this is the
     * process's clock_origin, which a forked child does not share. Otherwise it is 0. */
    _Atomic uint64_t whole_since;
    /* Blocks that are out of the ledger while they are resized. Counted only with whole_since. */
    _Atomic uint64_t resizes;
    struct page_chart *_Atomic *charts; /* PAGE_CHART_SLOTS of them, or NULL */
    /* The charts have all the allocator's pages. That does not depend on the rate. */
    _Atomic uint32_t has_all_pages;
};

#endif

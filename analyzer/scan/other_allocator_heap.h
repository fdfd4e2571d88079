/* Segments and blocks, from the ledger and the library's charts of the allocator's pages. */
#ifndef HEAPPROF_SCAN_OTHER_ALLOCATOR_HEAP_H
#define HEAPPROF_SCAN_OTHER_ALLOCATOR_HEAP_H

#include "ledger/allocator_note.h"
#include "scan/heap_walk.h"
#include "symbols/ranges.h"
#include "target/still.h"

/* Returns the memory that the charts have. The caller frees the items. */
range_vector other_allocator_pages(const struct still *still, const struct allocator_note *note);

/* Gives each of the ledger's blocks as a segment of its own, at the size that was asked for. The
 * allocator's variables are segments too, and the rest of its memory is in none. */
void other_allocator_visit_blocks(const struct still *still, const struct allocator_note *note,
                                  struct heap_visitor *visitor);

/* Gives all the allocator's memory, so the ledger must have every block. Returns false if some of
 * them had to be left out of the segments. */
bool other_allocator_visit_heap(const struct still *still, const struct allocator_note *note,
                                struct heap_visitor *visitor);

#endif

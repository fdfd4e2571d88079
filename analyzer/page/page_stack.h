/* A site's stack and source lines in a page. */
#ifndef HEAPPROF_PAGE_PAGE_STACK_H
#define HEAPPROF_PAGE_PAGE_STACK_H

#include "page/page.h"

/* Writes the whole stack, or the frames that --depth asks for, folded away. A link beside it leads
 * into the flame graph of `type`. With `quotes`, each frame has its source line. */
void page_stack_write(struct page *page, const struct example *example, const char *type,
                      bool quotes);
/* Writes the site's nearest callers on one line. */
void page_stack_write_callers(const struct page *page, const struct example *example);
/* Writes the lines around the site, if they are at hand. */
void page_stack_write_source(struct page *page, const struct example *example);

#endif

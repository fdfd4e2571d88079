/* A table in a page, with headings that sort. */
#ifndef HEAPPROF_PAGE_PAGE_TABLE_H
#define HEAPPROF_PAGE_PAGE_TABLE_H

#include "page/page.h"
#include "render/prose.h"

/* Give it all the rows. It shows the first few, and keeps those hidden that would be among the
 * first by any column of numbers, so that sorting is right. `name` is for screen readers. The rows'
 * stacks lead into the flame graph of `type`, unless that is NULL. It frees the table. */
void page_table_write(struct page *page, struct table table, const char *name, const char *type);
/* Does the same beneath a line that unfolds it, which has the name and the number of rows. */
void page_table_write_folded(struct page *page, struct table table, const char *id,
                             const char *name, const char *type);

/* Returns what writes paragraphs and tables into the page. */
struct prose page_table_prose(struct page *page);

#endif

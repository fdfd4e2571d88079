/* What the report and the page of changes share: the frame around them, and the flame graph that
 * their stacks lead to. */
#ifndef HEAPPROF_PAGE_PAGE_H
#define HEAPPROF_PAGE_PAGE_H

#include "analysis/remarks.h"
#include "analysis/sites.h"
#include "page/flame_data.h"
#include "render/source.h"

#define PAGE_USUAL_LIMIT 30

struct page_options {
    size_t limit;            /* of rows in a table, and of findings of one kind */
    struct sources *sources; /* NULL if no source lines are to be quoted */
    const char *live_query;  /* NULL unless a server shows the page; then "" or such as "?pid=7" */
};

/* Set the first five fields, and leave the rest zeroed. */
struct page {
    FILE *out;
    const struct page_options *options;
    const struct flame *flame;
    const char *first_type; /* the one that is shown at first */
    int64_t time;           /* of the latest profile, in nanoseconds on the calendar, or 0 */
    struct flame_data flame_data;
    size_t stack_bytes; /* written so far */
};

/* Writes the whole page, with what `write_main` writes in its middle. */
void page_write(struct page *page, const char *title,
                void (*write_main)(struct page *page, const void *context), const void *context);

void page_write_remarks(const struct page *page, const struct remarks *remarks);
void page_begin_section(const struct page *page, const char *id, const char *heading);
void page_end_section(const struct page *page);
/* Says what was not measured. `command` would measure it, and `when` says when; both may be NULL.
 */
void page_unmeasured(const struct page *page, const char *what, const char *when,
                     const char *command);

/* Writes a button for each sample type. */
void page_write_type_buttons(const struct page *page);
/* What is written between these two is shown only while the type is chosen. */
void page_begin_type(const struct page *page, uint32_t type);
void page_end_type(const struct page *page);
void page_write_flame(const struct page *page);
/* Returns the attributes of a link to the example's site in the flame graph of this type. */
const char *page_flame_link(const struct page *page, const struct example *example,
                            const char *type);

#endif

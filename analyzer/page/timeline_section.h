/* A section of the report: the heap over time, and what grew in a span that the reader chooses. */
#ifndef HEAPPROF_PAGE_TIMELINE_SECTION_H
#define HEAPPROF_PAGE_TIMELINE_SECTION_H

#include "analysis/survey.h"
#include "page/page.h"

void timeline_section_write(struct page *page, const struct survey *survey);

#endif

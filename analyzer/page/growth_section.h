/* A section of the report: what grows, and what is lost. */
#ifndef HEAPPROF_PAGE_GROWTH_SECTION_H
#define HEAPPROF_PAGE_GROWTH_SECTION_H

#include "analysis/survey.h"
#include "page/page.h"

void growth_section_write(struct page *page, const struct survey *survey);

#endif

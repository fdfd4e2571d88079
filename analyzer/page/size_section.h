/* A section of the report: how large the process is, and which part of it. */
#ifndef HEAPPROF_PAGE_SIZE_SECTION_H
#define HEAPPROF_PAGE_SIZE_SECTION_H

#include "analysis/survey.h"
#include "page/page.h"

void size_section_write(struct page *page, const struct survey *survey);

#endif

/* A leak check's findings, as docs/leak-check.md describes them. They must be sorted. */
#ifndef HEAPPROF_RENDER_LEAK_REPORT_H
#define HEAPPROF_RENDER_LEAK_REPORT_H

#include "analysis/leak_list.h"

void leak_report_text(const struct leak_list *list, FILE *out);
/* The statuses are the program's and our own. */
void leak_report_json(const struct leak_list *list, int program_status, int status, FILE *out);
/* Writes a suppression file that covers every leak. */
void leak_report_suppressions(const struct leak_list *list, FILE *out);

#endif

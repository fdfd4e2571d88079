/* The JSON of `cpu` and `threads`. docs/json.md describes it. */
#ifndef HEAPPROF_RENDER_TIME_JSON_H
#define HEAPPROF_RENDER_TIME_JSON_H

#include "analysis/time_spent.h"

void time_json_print(const struct time_spent *spent, size_t limit);
void time_json_print_threads(const struct view *view);

#endif

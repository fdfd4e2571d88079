/* The leak check of one process, which is held at its end. */
#ifndef HEAPPROF_SUPERVISE_INSPECTION_H
#define HEAPPROF_SUPERVISE_INSPECTION_H

#include "analysis/leak_list.h"
#include "supervise/collector.h"
#include "supervise/tracer.h"

/* Adds the process to the findings, whether it could be checked or not, and has the collector keep
 * the scan's profile as its last. It takes the process's `threads` over. */
void inspection_run(const struct traced_process *process, struct collector *collector,
                    struct leak_list *list);

#endif

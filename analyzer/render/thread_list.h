/* A profile of threads as text, in which those with equal stacks are grouped. */
#ifndef HEAPPROF_RENDER_THREAD_LIST_H
#define HEAPPROF_RENDER_THREAD_LIST_H

#include "analysis/view.h"

#include <stdio.h>

/* Every row must have a state. */
void thread_list_write(FILE *out, const struct view *view);

#endif

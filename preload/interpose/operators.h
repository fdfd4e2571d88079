/* C++'s new and delete. */
#ifndef HEAPPROF_INTERPOSE_OPERATORS_H
#define HEAPPROF_INTERPOSE_OPERATORS_H

/* Call it once, after image_start and before the first dlopen. */
void operators_start(void);

#endif

/* A thread that wakes on a busy CPU usually has to wait until the one that runs there sleeps or has
 * used up its time slice. A look would then come at a moment that the program has picked, and find
 * it too often in the wait that follows its work. */
#ifndef HEAPPROF_CPU_TIME_SLICE_H
#define HEAPPROF_CPU_TIME_SLICE_H

/* From Linux 6.12 on, a thread with a shorter slice goes first, though it gets no more time. This
 * asks for one for the calling thread, and for the threads and processes that it starts later. */
void time_slice_shorten(void);

#endif

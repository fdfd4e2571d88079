/* The descriptors that `run` inherits. They are the program's, and we must not be why a pipe stays
 * open or a lock stays held. */
#ifndef HEAPPROF_SUPERVISE_STREAMS_H
#define HEAPPROF_SUPERVISE_STREAMS_H

/* Call this before anything is opened. It keeps our own descriptors from taking the number of a
 * standard stream that is closed. The program still finds that stream closed. */
void streams_reserve(void);
/* Call this once the program has started. It keeps only stderr, where all our words then go. */
void streams_let_go(void);

#endif

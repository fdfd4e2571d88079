/* The words that a process has left with the kernel in its epoll sets. For many servers that is the
 * only pointer to a connection. */
#ifndef HEAPPROF_TARGET_EPOLL_SETS_H
#define HEAPPROF_TARGET_EPOLL_SETS_H

#include "support/memory.h"

#include <stdint.h>
#include <sys/types.h>

typedef VECTOR(int) descriptor_vector;
typedef VECTOR(uint64_t) kernel_word_vector;

/* This looks at every descriptor, so it is best done before a pause. The caller frees the items. */
descriptor_vector epoll_sets_find(pid_t pid);
void epoll_sets_read(pid_t pid, const descriptor_vector *sets, kernel_word_vector *words);

#endif

/* How much more memory can be taken before something is killed, throttled or refused. */
#ifndef HEAPPROF_TARGET_ROOM_H
#define HEAPPROF_TARGET_ROOM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Checks that we can fill `bytes` of memory, within `addresses` bytes of address space. The error
 * gives the figures and the limit that is in the way, and calls the process to be copied "it". */
bool room_check(uint64_t bytes, uint64_t addresses);

/* Returns whether that process can grow by `theirs` while we grow by `ours`. If its limits cannot
 * be seen from here, it cannot. */
bool room_is_there_for_both(pid_t pid, uint64_t theirs, uint64_t ours);

/* Returns whether the kernel refuses to promise more memory than there is. */
bool room_is_strict(void);

#endif

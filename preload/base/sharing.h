/* Memory that another process can take over, and the socket that hands it to that process. No file
 * system is involved. The rules of system.h hold here too. */
#ifndef HEAPPROF_BASE_SHARING_H
#define HEAPPROF_BASE_SHARING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum sharing_kind {
    SHARING_MEMFD,
    SHARING_SEGMENT, /* System V's, which a limit on the size of files does not apply to */
    SHARING_KINDS,
};

/* Zeros, which take no memory until they are touched. */
struct sharing_memory {
    enum sharing_kind kind;
    int id; /* a descriptor, or a segment's id */
    void *start;
};

struct sharing_peer {
    int socket;
    uid_t user;
};

/* Connects to the socket that has this name, either as a file or in the abstract namespace. While
 * its queue is full, this waits, for so many seconds at most. */
int sharing_connect(struct sharing_peer *peer, const char *name, bool is_abstract, int seconds);
/* Returns whether the peer is root or our own user, and so has all the rights that we have. */
bool sharing_trusts(const struct sharing_peer *peer);
/* Returns a number that differs between network namespaces, or 0 before Linux 5.14. */
uint64_t sharing_network_id(void);

/* Returns how many seccomp filters the thread has, or at least whether it has any. */
uint64_t sharing_count_filters(void);

/* Makes `size` bytes of the kind that `memory` names, and maps the first `mapped` of them, for
 * system_unmap to free. /proc shows the label. */
int sharing_create(struct sharing_memory *memory, const char *label, uint64_t size, size_t mapped);
/* Maps the start of a memfd that another process has made ready. */
int sharing_map(int descriptor, size_t size, void **memory);
/* Sends the memory with a message. A segment ends with its last mapping, so for one of those this
 * waits until the peer says that it has attached it, and gives -ENOMSG if it cannot. */
int sharing_send(const struct sharing_peer *peer, const struct sharing_memory *memory,
                 const void *message, size_t size);
/* Gives up the id, and leaves the mappings. */
void sharing_release(const struct sharing_memory *memory);

/* Maps the `size` bytes that lie `distance` after those that are mapped at `mapped`. It needs no
 * descriptor and no rights. The address and the distance are whole pages. */
int sharing_map_further(void *mapped, uint64_t distance, size_t size, void **memory);
/* Takes the pages now. Where the kernel does not overcommit, touching one later could be a SIGBUS.
 */
int sharing_commit(void *memory, size_t size);

#endif

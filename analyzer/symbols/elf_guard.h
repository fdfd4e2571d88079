/* ELF files that may be truncated or rewritten while libelf and libdw read them.
 *
 * A small file is copied, and then nothing can happen to it. A large one is mapped, since only a
 * little of it is ever read. Whatever was read from that is to be believed only if the file is seen
 * not to have changed afterwards. */
#ifndef HEAPPROF_SYMBOLS_ELF_GUARD_H
#define HEAPPROF_SYMBOLS_ELF_GUARD_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* Each mapped file holds a descriptor. Beyond this many, large files are copied too. */
#define ELF_GUARD_MOST_MAPPED 128

/* All reading must lie between these two calls, on one thread. There, a page that a file has lost
 * reads as zeros instead of raising SIGBUS. A SIGBUS that somebody sends is raised again at the
 * end. They do not nest. A thread that is started between them has SIGBUS unblocked. */
void elf_guard_begin(void);
void elf_guard_end(void);
/* Returns whether this thread has met such a page since it last asked. */
bool elf_guard_take_fault(void);

/* Returns the ELF file at the path, or NULL. */
Elf *elf_guard_open(const char *path);
/* Accepts NULL. */
void elf_guard_close(Elf *elf);

/* What is true of some open files together. A zeroed struct is of none. */
struct elf_state {
    bool has_changed;
    size_t descriptors;
    uint64_t bytes; /* that they would take if all of them were read */
};

/* Accepts NULL. */
void elf_guard_inspect(Elf *elf, struct elf_state *state);

/* Returns a number that changes when the file at the path does, or 0 if there is no such file. */
uint64_t elf_guard_stamp(const char *path);

#endif

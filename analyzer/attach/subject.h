/* What is known of a process before anything in it is changed, and whether it can be attached to.
 * Errors call the process "it". */
#ifndef HEAPPROF_ATTACH_SUBJECT_H
#define HEAPPROF_ATTACH_SUBJECT_H

#include "ledger/attach_format.h"
#include "target/link_map.h"
#include "target/still.h"

struct subject {
    pid_t pid;
    int memory;       /* its mem file, which the caller owns */
    struct still map; /* nothing is copied into it */
    loaded_object_vector objects;
    const struct loaded_object *libc, *loader;
    /* Those that define malloc, in the loader's order. The first serves, and libc is the last. */
    VECTOR(const struct loaded_object *) allocators;
    bool is_allocator_known; /* the first */
    /* These are 0 until the library has been loaded, perhaps by an earlier command. */
    uint64_t note_address;
    struct attach_note note;
};

enum subject_state { SUBJECT_READY, SUBJECT_STARTING, SUBJECT_REFUSED };

/* Opens the mem file, and locks it against other commands. Returns -1 on failure. */
int subject_open_memory(pid_t pid);

/* Anything but SUBJECT_READY records an error. Free the subject in every case. */
enum subject_state subject_survey(struct subject *subject, pid_t pid, int memory,
                                  unsigned glibc_minor);
/* Looks for the library again, and reads its note if it is there. */
bool subject_read_note(struct subject *subject);
void subject_free(struct subject *subject);

/* Returns false once the process has ended or gone on to another program. */
bool subject_is_there(const struct subject *subject);
/* Returns whether the address is mapped from the object's file. */
bool subject_is_in(const struct subject *subject, const struct loaded_object *object,
                   uint64_t address);
uint64_t subject_find_in_libc(const struct subject *subject, const char *name);

#endif

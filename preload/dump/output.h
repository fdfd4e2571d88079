/* Putting this process's finished profiles on disk, and saying so in the log.
 * Safe inside malloc and signal handlers, but it needs 20 KiB of stack. */
#ifndef HEAPPROF_DUMP_OUTPUT_H
#define HEAPPROF_DUMP_OUTPUT_H

#include "dump/claim.h"

#include <protobuf-c/protobuf-c.h>

/* The library has room to remember this many numbered dumps. */
#define OUTPUT_MOST_KEPT 10000

/* `latest` is the path of the dump with the short name, and must never be freed. */
void output_start(const char *latest, uint32_t keep);
/* Call this in each new process. Its numbers start again, and it never removes its parent's files.
 */
void output_begin_process(uint32_t pid);
const char *output_latest_path(void);
/* Returns whether the missing directories of a path may be made. They may not after a chroot, nor
 * if that would bring back the directory that the process started in. */
bool output_may_make_directories(const char *path);

/* Writes the profile under the next number, and also under the short name if its claim wins.
 * Returns 0 or a negative errno. */
int output_write_usual(ProtobufCBinaryData profile, const struct claim *claim);
/* Writes the profile to `path` alone. Returns 0 or a negative errno. */
int output_write_to(ProtobufCBinaryData profile, const char *path);

#endif

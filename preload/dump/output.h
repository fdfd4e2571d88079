/* Putting a finished profile on disk. A file gets its final name only once it is whole.
 * Safe inside malloc and signal handlers, but needs 20 KiB of stack. */
#ifndef HEAPPROF_DUMP_OUTPUT_H
#define HEAPPROF_DUMP_OUTPUT_H

#include "dump/claim.h"
#include "profile/encode.h"

void output_start(void);
/* In each new process: numbers start again, and the parent's files are not ours to remove. */
void output_begin_process(void);

/* These return 0 or a negative errno, and log what they did. */

/* Under the next number, and under the short name if the claim wins. */
int output_write_usual(ProtobufCBinaryData profile, const struct claim *claim);
int output_write_to(ProtobufCBinaryData profile, const char *path);

#endif

/* The bytes of a pprof file, compressed as they come. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_ENCODE_H
#define HEAPPROF_PROFILE_ENCODE_H

#include "base/arena.h"

#include <protobuf-c/protobuf-c.h>

/* Where the `extra` bytes lie in the file. */
#define ENCODE_EXTRA_OFFSET 12

/* A buffer to pack a profile into, or NULL if the arena fails. `extra` goes into the gzip header's
 * field of that name, which readers skip. */
ProtobufCBuffer *encode_begin(ProtobufCBinaryData extra, struct arena *arena);
/* The result is in the arena; its data is NULL if anything has failed. */
ProtobufCBinaryData encode_end(ProtobufCBuffer *buffer);

#endif

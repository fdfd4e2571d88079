/* The bytes of a pprof file, compressed as they come. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_GZIP_STREAM_H
#define HEAPPROF_PROFILE_GZIP_STREAM_H

#include "base/arena.h"

#include <protobuf-c/protobuf-c.h>

/* This is where the `extra` bytes lie in the file. */
#define GZIP_STREAM_EXTRA_OFFSET 12

/* Returns a buffer to pack a profile into, or NULL if the arena fails. `extra` goes into the gzip
 * header's field of that name, which readers skip. */
ProtobufCBuffer *gzip_stream_begin(ProtobufCBinaryData extra, struct arena *arena);
/* The result is in the arena; its data is NULL if anything has failed. */
ProtobufCBinaryData gzip_stream_end(ProtobufCBuffer *buffer);

#endif

/* The sink that writes a gzipped pprof file, in memory. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_PPROF_STREAM_H
#define HEAPPROF_PROFILE_PPROF_STREAM_H

#include "base/arena.h"
#include "profile/sink.h"

#include <protobuf-c/protobuf-c.h>

/* Returns NULL if the arena fails. `extra` goes into the gzip header's field of that name. */
struct profile_sink *pprof_stream_begin(ProtobufCBinaryData extra, struct arena *arena);

/* Returns the file, which lies in the arena. Its data is NULL if anything has failed. */
ProtobufCBinaryData pprof_stream_end(struct profile_sink *sink);

#endif

#include "profile/gzip_stream.h"

#include <limits.h>
#include <string.h>
#include <zlib.h>

/* With 16 added, zlib writes gzip. */
#define WINDOW_BITS (15 + 16)
#define MEMORY_LEVEL 8
#define UNIX_SYSTEM 3
#define PIECE 16384

struct encoder {
    ProtobufCBuffer buffer;
    struct arena *arena;
    z_stream stream;
    gz_header header;
    uint8_t *file;
    size_t waiting;
    uint8_t piece[PIECE]; /* protobuf-c appends a few bytes at a time */
};

static void *allocate(void *arena, unsigned count, unsigned size) {
    return arena_allocate(arena, count, size);
}

static void free_nothing(void *arena, void *memory) {
    (void)arena, (void)memory;
}

static bool make_room(struct encoder *encoder) {
    size_t size = encoder->stream.total_out;
    size_t more = 3 * size + PIECE;
    /* Protocol buffers end at 2 GiB. */
    encoder->arena->failed |= more > INT_MAX;
    uint8_t *file = arena_allocate(encoder->arena, 1, size + more);
    if (file) {
        encoder->file = size > 0 ? memcpy(file, encoder->file, size) : file;
        encoder->stream.next_out = file + size;
        encoder->stream.avail_out = (unsigned)more;
    }
    return file != NULL;
}

static int compress_piece(struct encoder *encoder, int flush) {
    z_stream *stream = &encoder->stream;
    stream->next_in = encoder->piece;
    stream->avail_in = (unsigned)encoder->waiting;
    encoder->waiting = 0;
    int status = Z_OK;
    while (status == Z_OK && (stream->avail_in > 0 || flush == Z_FINISH)) {
        status = stream->avail_out > 0 || make_room(encoder) ? deflate(stream, flush) : Z_MEM_ERROR;
    }
    return status;
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    struct encoder *encoder = (struct encoder *)buffer;
    while (size > 0) {
        size_t part = size < PIECE - encoder->waiting ? size : PIECE - encoder->waiting;
        memcpy(encoder->piece + encoder->waiting, bytes, part);
        bytes += part;
        size -= part;
        if ((encoder->waiting += part) == PIECE) {
            compress_piece(encoder, Z_NO_FLUSH);
        }
    }
}

ProtobufCBuffer *gzip_stream_begin(ProtobufCBinaryData extra, struct arena *arena) {
    struct encoder *encoder = ARENA_NEW(arena, struct encoder, 1);
    if (!encoder) {
        return NULL;
    }
    encoder->buffer.append = append;
    encoder->arena = arena;
    encoder->stream = (z_stream){.zalloc = allocate, .zfree = free_nothing, .opaque = arena};
    encoder->header =
        (gz_header){.os = UNIX_SYSTEM, .extra = extra.data, .extra_len = (unsigned)extra.len};
    /* Use the fastest level, since a thread of the host is waiting. The tuning is that level's own,
     * except that it tries one earlier match and not four. */
    bool ready = deflateInit2(&encoder->stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) == Z_OK &&
                 deflateTune(&encoder->stream, 4, 4, 8, 1) == Z_OK &&
                 deflateSetHeader(&encoder->stream, &encoder->header) == Z_OK;
    return ready ? &encoder->buffer : NULL;
}

ProtobufCBinaryData gzip_stream_end(ProtobufCBuffer *buffer) {
    struct encoder *encoder = (struct encoder *)buffer;
    bool whole = compress_piece(encoder, Z_FINISH) == Z_STREAM_END && !encoder->arena->failed &&
                 encoder->stream.total_in <= INT_MAX;
    return (ProtobufCBinaryData){encoder->stream.total_out, whole ? encoder->file : NULL};
}

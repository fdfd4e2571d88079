#include "formats/gzip.h"

#include "support/error.h"
#include "support/progress.h"

#include <zlib.h>

#define CHUNK ((size_t)1 << 18)
#define LARGEST_EXTRA 65535

static bool starts_member(const uint8_t *bytes, size_t size) {
    return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

bool gzip_is_present(const byte_vector *bytes) {
    return starts_member(bytes->items, bytes->count);
}

static bool inflate_members(z_stream *stream, byte_vector *output, const char *title) {
    size_t input_size = stream->avail_in;
    for (;;) {
        VECTOR_RESERVE(*output, CHUNK);
        stream->next_out = output->items + output->count;
        stream->avail_out = CHUNK;
        int result = inflate(stream, Z_NO_FLUSH);
        output->count += CHUNK - stream->avail_out;
        progress_show("Inflating", title, input_size - stream->avail_in, input_size);
        if (output->count > FILE_LARGEST) {
            return FAIL("inflates to more than the limit of %d MiB", FILE_LARGEST_MEBIBYTES);
        }
        if (result == Z_STREAM_END && stream->avail_in == 0) {
            return true;
        }
        if (result == Z_STREAM_END && !starts_member(stream->next_in, stream->avail_in)) {
            return FAIL("damaged: %u stray bytes follow the gzip data", stream->avail_in);
        }
        if (result == Z_STREAM_END) {
            inflateReset(stream);
        } else if (result == Z_BUF_ERROR) {
            return FAIL("truncated: the gzip data ends early. Was it copied whole?");
        } else if (result != Z_OK) {
            return FAIL("damaged gzip data: %s", stream->msg ? stream->msg : zError(result));
        }
    }
}

bool gzip_inflate(byte_vector *bytes, byte_vector *extra, const char *title) {
    VECTOR_RESERVE(*extra, LARGEST_EXTRA);
    gz_header header = {.extra = extra->items, .extra_max = LARGEST_EXTRA};
    z_stream stream = {.next_in = bytes->items, .avail_in = (unsigned)bytes->count};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) {
        memory_exhausted();
    }
    inflateGetHeader(&stream, &header);
    byte_vector output = {0};
    bool whole = inflate_members(&stream, &output, title);
    inflateEnd(&stream);
    extra->count = whole && header.extra ? header.extra_len : 0;
    free(bytes->items);
    *bytes = output;
    return whole;
}

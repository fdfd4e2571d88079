#include "formats/pprof_writer.h"

#include "model/parts.h"
#include "profile/pprof_stream.h"
#include "support/error.h"

#include <string.h>

bool pprof_write(const struct profile *profile, byte_vector *file) {
    struct arena arena = {0};
    const byte_vector *extra = &profile->gzip_extra;
    struct profile_sink *stream = pprof_stream_begin(
        (ProtobufCBinaryData){extra->count, extra->count ? extra->items : NULL}, &arena);
    ProtobufCBinaryData written = {0};
    if (stream) {
        parts_emit(profile, stream);
        written = pprof_stream_end(stream);
    }
    if (written.data) {
        VECTOR_EXTEND(*file, written.len);
        memcpy(file->items, written.data, written.len);
    }
    arena_release(&arena);
    return written.data || FAIL("too large to write");
}

bool pprof_write_file(const struct profile *profile, const char *path) {
    byte_vector bytes = {0};
    bool written = (pprof_write(profile, &bytes) || FAIL_IN(path)) && file_write(path, &bytes);
    free(bytes.items);
    return written;
}

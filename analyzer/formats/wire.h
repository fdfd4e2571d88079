/* The outermost level of a pprof message. protobuf-c decodes the entries one at a time: on the
 * whole message it would need many times the file's size, and could not be held to a limit. */
#ifndef HEAPPROF_FORMATS_WIRE_H
#define HEAPPROF_FORMATS_WIRE_H

#include "support/file.h"

#include <protobuf-c/protobuf-c.h>

struct wire {
    const uint8_t *next, *end;
};

struct wire_field {
    uint64_t number;
    bool is_bytes;
    uint64_t value;
    struct wire bytes;
};

#define WIRE_LARGEST_ENTRY ((size_t)4 << 20)

bool wire_read_long_varint(struct wire *wire, uint64_t *value);

static inline bool wire_read_varint(struct wire *wire, uint64_t *value) {
    const uint8_t *next = wire->next;
    if (wire->end - next < 2 || (next[0] & next[1]) >= 0x80) {
        struct wire copy = *wire;
        bool valid = wire_read_long_varint(&copy, value);
        wire->next = copy.next;
        return valid;
    }
    /* One byte and two are about equally common, so a branch would be guessed badly. */
    unsigned has_second = next[0] >> 7;
    *value = (next[0] & 0x7fU) | (next[1] & -has_second) << 7;
    wire->next += 1 + has_second;
    return true;
}

bool wire_read_field(struct wire *wire, struct wire_field *field);

/* Memory for one entry, which the next entry reuses. A zeroed struct is ready to use. The caller
 * frees `memory`. */
struct wire_scratch {
    char *memory;
    size_t used;
};

/* Returns NULL if the entry is damaged or too large. */
const void *wire_decode(const ProtobufCMessageDescriptor *type, const struct wire_field *field,
                        struct wire_scratch *scratch);

#endif

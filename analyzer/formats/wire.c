#include "formats/wire.h"

#include "support/error.h"

enum wire_type { VARINT = 0, FIXED_64 = 1, BYTES = 2, FIXED_32 = 5 };

bool wire_read_long_varint(struct wire *wire, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (wire->next == wire->end) {
            return FAIL("truncated: it ends inside a number");
        }
        *value |= (uint64_t)(*wire->next & 0x7f) << shift;
        if (*wire->next++ < 0x80) {
            return true;
        }
    }
    return FAIL("not a pprof profile, or a damaged one: a number never ends");
}

bool wire_read_field(struct wire *wire, struct wire_field *field) {
    uint64_t tag;
    if (!wire_read_varint(wire, &tag)) {
        return false;
    }
    uint64_t type = tag & 7;
    *field = (struct wire_field){.number = tag >> 3, .is_bytes = type == BYTES};
    if (field->number == 0 ||
        (type != VARINT && type != BYTES && type != FIXED_64 && type != FIXED_32)) {
        return FAIL("not a pprof profile, or a damaged one: a field has no valid tag");
    }
    if ((type == VARINT || type == BYTES) && !wire_read_varint(wire, &field->value)) {
        return false;
    }
    uint64_t size = type == BYTES ? field->value : type == FIXED_64 ? 8 : type == FIXED_32 ? 4 : 0;
    if (size > (uint64_t)(wire->end - wire->next)) {
        return FAIL("truncated, or not a pprof profile: a field runs past the end");
    }
    field->bytes = (struct wire){wire->next, wire->next + size};
    wire->next += size;
    return true;
}

static void *allocate(void *context, size_t size) {
    struct wire_scratch *scratch = context;
    if (size > WIRE_LARGEST_ENTRY - scratch->used) {
        return NULL;
    }
    void *memory = scratch->memory + scratch->used;
    scratch->used += (size + 7) & ~(size_t)7;
    return memory;
}

static void free_nothing(void *context, void *memory) {
    (void)context, (void)memory;
}

const void *wire_decode(const ProtobufCMessageDescriptor *type, const struct wire_field *field,
                        struct wire_scratch *scratch) {
    if (!scratch->memory && !(scratch->memory = malloc(WIRE_LARGEST_ENTRY))) {
        memory_exhausted();
    }
    scratch->used = 0;
    ProtobufCAllocator allocator = {allocate, free_nothing, scratch};
    const void *message =
        field->is_bytes
            ? protobuf_c_message_unpack(type, &allocator, field->value, field->bytes.next)
            : NULL;
    if (!message) {
        error_record("damaged: a %s entry cannot be decoded, or is over the limit of 4 MiB",
                     type->short_name);
    }
    return message;
}

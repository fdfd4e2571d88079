/* What the fuzzers share. */
#ifndef FUZZER_H
#define FUZZER_H

#include "support/file.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline byte_vector copy_of(const uint8_t *data, size_t size) {
    byte_vector bytes = {0};
    VECTOR_EXTEND(bytes, size);
    memcpy(bytes.items, data, size);
    return bytes;
}

#endif

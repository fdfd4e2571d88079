#include "page/packed.h"

#include "support/memory.h"

#include <jansson.h>
#include <resolv.h>
#include <zlib.h>

/* Higher levels save a tenth more, and take three times as long. */
#define DEFLATE_LEVEL 4

void packed_begin(struct packing *packing) {
    if (!(packing->json = open_memstream(&packing->text, &packing->size))) {
        memory_exhausted();
    }
}

void packed_write_string(FILE *json, const char *text) {
    json_t *string = json_string(text);
    if (json_dumpf(string, json, JSON_ENCODE_ANY) != 0) {
        memory_exhausted();
    }
    json_decref(string);
}

char *packed_finish(struct packing *packing) {
    if (fclose(packing->json) != 0) {
        memory_exhausted();
    }
    uLongf size = compressBound(packing->size);
    uint8_t *deflated = NEW(uint8_t, size);
    if (compress2(deflated, &size, (const uint8_t *)packing->text, packing->size, DEFLATE_LEVEL) !=
        Z_OK) {
        memory_exhausted();
    }
    free(packing->text);
    size_t capacity = size / 3 * 4 + sizeof "last";
    char *base64 = NEW(char, capacity);
    b64_ntop(deflated, size, base64, capacity);
    free(deflated);
    return base64;
}

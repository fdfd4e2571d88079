/* Any bytes as a suppression file. */
#include "formats/suppressions.h"
#include "fuzzer.h"
#include "support/temp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    byte_vector bytes = copy_of(data, size);
    struct suppressions suppressions = {0};
    suppressions_parse(&suppressions, &bytes);
    suppressions_match(&suppressions, "shop::Basket::fill");
    suppressions_free(&suppressions);
    free(bytes.items);
    temp_release();
    return 0;
}

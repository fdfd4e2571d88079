/* Any bytes as the beginning of a state file, whose rest is zeros. The file must be long
 * enough for the extents of every seed, or those would only be refused as truncated. */
#include "fuzzer.h"
#include "target/capture.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int file = memfd_create("state", 0);
    if (write(file, data, size) < 0 || ftruncate(file, 1 << 19) != 0) {
        abort();
    }
    struct ledger_copy copy = {0};
    if (ledger_copy_from_file(&copy, temp_format("/proc/self/fd/%d", file), true, false)) {
        /* Unpacking the debug file of libc would take nearly all the time. */
        struct symbolizer symbolizer = {
            .search = &(struct debug_search){.sysroot = "/nonexistent/"}, .skips_runtimes = true};
        profile_free(capture_profile(&copy, DUMP_COMMAND, 0, &symbolizer));
        symbolizer_close(&symbolizer);
    }
    ledger_copy_free(&copy);
    close(file);
    temp_release();
    return 0;
}

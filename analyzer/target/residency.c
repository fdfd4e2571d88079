#include "target/residency.h"

#include "support/temp.h"
#include "target/pagemap.h"
#include "target/refusal.h"
#include "target/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool add_run(void *context, uint64_t start, uint64_t end, uint64_t bits) {
    struct still *still = context;
    VECTOR_PUSH(still->pages, {start, end, bits});
    return true;
}

bool residency_read(struct still *still) {
    const struct pagemap pagemap = {
        open(temp_format("/proc/%d/pagemap", still->pid), O_RDONLY | O_CLOEXEC), still->page_size,
        UINT64_MAX};
    if (pagemap.descriptor < 0) {
        refusal_record(still->pid, errno);
        return false;
    }
    bool is_read = true;
    FOR_EACH (region, still->regions) {
        if (is_read && region->usage.resident + region->usage.swapped + region->usage.hugetlb > 0) {
            is_read =
                pagemap_visit(&pagemap, region->start, region->end, 0,
                              PAGEMAP_PRESENT | PAGEMAP_FILE | PAGEMAP_EXCLUSIVE, add_run, still);
        }
    }
    close(pagemap.descriptor);
    still->resident_share =
        status_file_number_in(temp_format("/proc/%d/smaps_rollup", still->pid), "\nPss:", 0) << 10;
    return is_read;
}

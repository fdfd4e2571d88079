#include "dump/claim.h"

#include "base/system.h"
#include "profile/encode.h"

#include <fcntl.h>
#include <string.h>

void claim_make(struct claim *claim, bool asked_for, uint64_t allocated_bytes) {
    *claim = (struct claim){.tag = {'h', 'p'},
                            .size = sizeof *claim - offsetof(struct claim, asked_for),
                            .asked_for = asked_for,
                            .allocated_bytes = allocated_bytes};
    lineage_of_this_process(&claim->lineage);
}

static bool read_claim(const char *path, struct claim *claim) {
    int descriptor = system_open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0) {
        return false;
    }
    ssize_t size = system_read_at(descriptor, claim, sizeof *claim, ENCODE_EXTRA_OFFSET);
    system_close(descriptor);
    return size == sizeof *claim;
}

bool claim_wins(const struct claim *claim, const char *path) {
    struct claim holder;
    if (claim->asked_for || !read_claim(path, &holder) ||
        memcmp(&holder, claim, offsetof(struct claim, asked_for)) != 0 ||
        !lineage_same_run(&claim->lineage, &holder.lineage)) {
        return true;
    }
    bool same_process = holder.lineage.ids[0] == claim->lineage.ids[0];
    return !holder.asked_for && (same_process || holder.allocated_bytes <= claim->allocated_bytes);
}

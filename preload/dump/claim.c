#include "dump/claim.h"

#include "base/system.h"
#include "profile/gzip_stream.h"

#include <fcntl.h>
#include <string.h>

static const struct claim BLANK = {
    .tag = {'h', 'p'}, .size = sizeof(struct claim) - offsetof(struct claim, asked_for)};

struct claim claim_make(bool asked_for, uint64_t allocated_bytes, struct lineage lineage) {
    struct claim claim = BLANK;
    claim.asked_for = asked_for;
    claim.allocated_bytes = allocated_bytes;
    claim.lineage = lineage;
    return claim;
}

bool claim_read(struct claim *claim, const char *path) {
    int descriptor = system_open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0) {
        return false;
    }
    ssize_t size = system_read_at(descriptor, claim, sizeof *claim, GZIP_STREAM_EXTRA_OFFSET);
    system_close(descriptor);
    return size == sizeof *claim && memcmp(claim, &BLANK, offsetof(struct claim, asked_for)) == 0;
}

static bool are_of_one_run(const struct lineage *one, const struct lineage *other) {
    for (size_t i = 0; i < LINEAGE_LENGTH; i++) {
        for (size_t j = 0; one->ids[i] != 0 && j < LINEAGE_LENGTH; j++) {
            if (one->ids[i] == other->ids[j]) {
                return true;
            }
        }
    }
    return false;
}

bool claim_beats(const struct claim *claim, const struct claim *holder) {
    if (claim->asked_for || !are_of_one_run(&claim->lineage, &holder->lineage)) {
        return true;
    }
    bool same_process = holder->lineage.ids[0] == claim->lineage.ids[0];
    return !holder->asked_for &&
           (same_process || holder->allocated_bytes <= claim->allocated_bytes);
}

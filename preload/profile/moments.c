#include "profile/moments.h"

void moments_choose(struct moments *moments, uint64_t now) {
    moments->count = 0;
    for (unsigned i = 0; i < BIN_SCALES; i++) {
        const struct bin_scale *scale = &BIN_SCALE[i];
        const struct bin_scale *finer = i + 1 < BIN_SCALES ? scale + 1 : scale;
        uint64_t end = finer != scale && now >= finer->first_time
                           ? bin_start(finer, bin_oldest_kept(finer, now))
                           : now + 1;
        struct moments_of_scale *part = &moments->scales[i];
        *part = (struct moments_of_scale){moments->count, bin_oldest_kept(scale, now), 0};
        for (uint32_t bin = part->first_bin; bin_start(scale, bin) < end; bin++, part->count++) {
            moments->times[moments->count++] = (int64_t)bin_start(scale, bin);
        }
    }
}

uint32_t moments_after(const struct moments *moments, uint64_t time) {
    uint32_t low = 0;
    for (uint32_t high = moments->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if ((uint64_t)moments->times[middle] <= time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

uint32_t moments_of_bin(const struct moments *moments, uint32_t bin, uint32_t *first) {
    const struct moments_of_scale *part = &moments->scales[bin_scale_of(bin) - BIN_SCALE];
    uint32_t count = bin >= part->first_bin ? bin - part->first_bin + 1 : 0;
    *first = part->first_index;
    return *first + (count < part->count ? count : part->count);
}

void moments_drop_expired(struct moments *moments, uint64_t now) {
    for (unsigned i = 0; i < BIN_SCALES; i++) {
        uint32_t first;
        uint32_t end = moments_of_bin(moments, bin_oldest_kept(&BIN_SCALE[i], now) - 1, &first);
        while (first < end) {
            moments->times[first++] = -1;
        }
    }
}

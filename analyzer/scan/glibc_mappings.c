/* Finds the chunks that have a mapping each. Malloc keeps no list of them, only their number and
 * their bytes, so whatever looks like them is believed only if it agrees with both. */
#include "scan/glibc_survey.h"

/* Since 2.43, the first word of such a chunk has this bit if it is in huge pages. */
enum { IN_HUGE_PAGES = 1 };

struct tally {
    uint64_t count, bytes;
};

/* Since 2.43, a mapped chunk ends this far before its mapping. */
static uint64_t tail_of(const struct glibc_survey *survey) {
    return survey->mallocs.items[0].has_fast_bins ? 0 : CHUNK_HEADER;
}

/* A mapped chunk says how far it is from the start of its mapping. Returns the size of the mapping
 * if there is such a chunk `lead` bytes from `start`, or else 0. */
static uint64_t mapping_size(struct glibc_survey *survey, uint64_t start, uint64_t lead) {
    uint64_t head = glibc_head(survey, start + lead);
    uint64_t size = lead + glibc_size(head) + tail_of(survey);
    bool is_chunk = (head & HEAD_FLAGS) == IS_MAPPED && glibc_size(head) >= CHUNK_SMALLEST &&
                    size > lead && size % survey->still->page_size == 0 &&
                    (glibc_word(survey, start + lead) & ~(uint64_t)IN_HUGE_PAGES) == lead;
    return is_chunk ? size : 0;
}

/* memalign makes a second header further in, and leaves the first, which mremap does not update.
 * What lies between is zeros, or the byte of M_PERTURB. Returns the offset of the true header. */
static uint64_t find_lead(struct glibc_survey *survey, uint64_t start, uint64_t size) {
    uint64_t page_size = survey->still->page_size;
    uint64_t filler = (glibc_word(survey, start + CHUNK_HEADER) & 0xff) * (UINT64_MAX / 0xff);
    uint64_t limit = start + size > start ? start + size : start;
    for (uint64_t at = start + CHUNK_HEADER; at < limit; at += CHUNK_ALIGNMENT) {
        if (at % page_size == 0) {
            /* Only a page's last bytes can hold the header of a block that is aligned to pages. */
            at = glibc_next_copied(survey, at, limit);
            if (at == limit || glibc_head(survey, at) != filler) {
                break;
            }
            at += page_size - CHUNK_HEADER;
        }
        if (glibc_word(survey, at) != filler || glibc_head(survey, at) != filler) {
            uint64_t offset = at + CHUNK_HEADER - start;
            bool is_aligned = offset % page_size == 0 || (offset & (offset - 1)) == 0;
            return is_aligned && mapping_size(survey, start, at - start) ? at - start : 0;
        }
    }
    return 0;
}

static bool read_mapping(struct glibc_survey *survey, uint64_t start,
                         struct glibc_mapping *mapping) {
    uint64_t size = mapping_size(survey, start, 0);
    if (size == 0) {
        return false;
    }
    uint64_t lead = find_lead(survey, start, size);
    size = mapping_size(survey, start, lead);
    *mapping = (struct glibc_mapping){
        .start = start,
        .end = start + size,
        .block = start + lead + CHUNK_HEADER,
        /* Like any block, it may use the word after its chunk, if there is one. */
        .block_size = size - lead - CHUNK_HEADER - tail_of(survey) / 2};
    return glibc_is_anonymous(survey, mapping->start, mapping->end);
}

/* Since 2.43, each mremap leaves malloc's count of bytes too high by the tail. */
static bool agrees(const struct glibc_survey *survey, struct tally found, struct tally counted) {
    return found.count == counted.count &&
           (tail_of(survey) ? found.bytes <= counted.bytes : found.bytes == counted.bytes);
}

static bool overlaps_heap(const struct glibc_survey *survey) {
    FOR_EACH (heap, survey->heaps) {
        if (glibc_mapping_at(survey, heap->start)) {
            return true;
        }
    }
    return false;
}

/* Drops the one mapping that is too many, if only one can be it. */
static bool drop_impostor(struct glibc_survey *survey, struct tally found, struct tally counted) {
    struct glibc_mapping *impostor = NULL;
    size_t suspects = 0;
    FOR_EACH (mapping, survey->mappings) {
        struct tally rest = {found.count - 1, found.bytes - (mapping->end - mapping->start)};
        if (agrees(survey, rest, counted)) {
            impostor = mapping;
            suspects++;
        }
    }
    if (suspects == 1) {
        struct glibc_mapping *last = &survey->mappings.items[--survey->mappings.count];
        memmove(impostor, impostor + 1, (size_t)(last - impostor) * sizeof *impostor);
    }
    return suspects == 1;
}

/* An impostor that covers a real chunk leaves the number right, and then only the bytes tell. */
static bool may_cover_chunk(struct glibc_survey *survey) {
    uint64_t page_size = survey->still->page_size;
    FOR_EACH (mapping, survey->mappings) {
        uint64_t page = mapping->start;
        while ((page = glibc_next_copied(survey, page + page_size, mapping->end)) < mapping->end) {
            if (mapping_size(survey, page, 0)) {
                return true;
            }
        }
    }
    return false;
}

static struct tally gather(struct glibc_survey *survey, struct tally counted) {
    uint64_t page_size = survey->still->page_size;
    struct tally found = {0};
    uint64_t page = 0;
    while ((page = glibc_next_unclaimed(survey, glibc_round_up(page, page_size))) !=
           GLIBC_NO_ADDRESS) {
        struct glibc_mapping mapping;
        if (page % page_size == 0 && read_mapping(survey, page, &mapping) &&
            mapping.end - mapping.start <= counted.bytes) {
            VECTOR_PUSH(survey->mappings, mapping);
            found.count++;
            found.bytes += mapping.end - mapping.start;
            page = mapping.end;
        } else {
            page++;
        }
    }
    return found;
}

void glibc_find_mappings(struct glibc_survey *survey) {
    struct tally counted = {0};
    FOR_EACH (owner, survey->mallocs) {
        counted.count += owner->mapped_count;
        counted.bytes += owner->mapped_bytes;
    }
    if (counted.count == 0) {
        return;
    }
    struct tally found = gather(survey, counted);
    if ((found.bytes != counted.bytes && tail_of(survey) && may_cover_chunk(survey)) ||
        !(agrees(survey, found, counted) || drop_impostor(survey, found, counted)) ||
        overlaps_heap(survey)) {
        survey->mappings.count = 0;
        glibc_give_up(survey, HEAP_IN_PART, true,
                      "the blocks that are mapped one by one do not add up to malloc's count");
    }
}

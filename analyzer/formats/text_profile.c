#include "formats/text_profile.h"

#include "base/text.h"
#include "formats/text_dump.h"
#include "support/error.h"

#include <math.h>
#include <string.h>

/* An allocator that is linked into the program is known only by its functions' names. Those that
 * a public function jumps to are listed too, since that function is then not on the stack. */
#define ALLOCATOR_FUNCTIONS                                                                        \
    "(je_)?(tc_)?malloc|(je_)?(tc_)?calloc|(je_)?(tc_)?realloc|(je_)?(tc_)?memalign|"              \
    "(je_)?(tc_)?posix_memalign|(je_)?(tc_)?valloc|(je_)?(tc_)?pvalloc|(je_)?aligned_alloc|"       \
    "(je_)?mallocx|(je_)?rallocx|(je_)?xallocx|(je_)?malloc_default|do_rallocx|_rjem_.*|"          \
    "newImpl|fallbackNewImpl|fallback_impl|tc_new(array)?(_aligned)?|"                             \
    "tc_new(array)?(_aligned)?_nothrow|tcmalloc::.*|operator new(\\[\\])?"

#define LARGEST_VALUE 0x1p62

static const char *const FORMATS[] = {
    [TEXT_DUMP_JEMALLOC] = "jemalloc",
    [TEXT_DUMP_GPERFTOOLS] = "gperftools",
    [TEXT_DUMP_TCMALLOC] = "tcmalloc",
    [TEXT_DUMP_GROWTH] = "tcmalloc_growth",
    [TEXT_DUMP_GO] = "go",
};

/* These are the names that pprof gives them. */
static const struct value_type GROWTH_TYPES[] = {{"objects", "count"}, {"space", "bytes"}};

struct converter {
    const struct text_dump *dump;
    struct profile *profile;
    /* By the dump's frames and mappings: the profile's index plus one, or 0 if it has none yet. */
    uint32_t *locations, *mappings;
    struct keyed sample_numbers;
    VECTOR(struct text_counts) counts; /* by sample */
    bool has_unmapped_frames;
};

/* jemalloc leaves the second pair at 0 without prof_accum, and tcmalloc repeats the first. */
static bool counts_allocations(const struct text_dump *dump) {
    const struct text_counts *total = &dump->total;
    switch (dump->kind) {
    case TEXT_DUMP_GROWTH:
        return false;
    case TEXT_DUMP_TCMALLOC:
        return total->allocated.objects > total->live.objects;
    case TEXT_DUMP_JEMALLOC:
        return total->allocated.objects > 0;
    default:
        return total->allocated.objects >= total->live.objects;
    }
}

static void add_header(struct profile *profile, const struct text_dump *dump) {
    const struct value_type *types = dump->kind == TEXT_DUMP_GROWTH ? GROWTH_TYPES
                                     : counts_allocations(dump)
                                         ? &SAMPLE_TYPES[SAMPLE_ALLOC_OBJECTS]
                                         : &SAMPLE_TYPES[SAMPLE_INUSE_OBJECTS];
    for (size_t i = 0; i < (counts_allocations(dump) ? 4U : 2U); i++) {
        VECTOR_PUSH(profile->types, profile_own_type(profile, types[i]));
    }
    profile->header.period_type = profile_own_type(profile, PERIOD_TYPE);
    profile->header.period = dump->rate;
    if (dump->kind != TEXT_DUMP_GO) {
        profile->header.drop_frames = profile_own_string(profile, ALLOCATOR_FUNCTIONS);
    }
    profile->is_from_text = true;
    profile_add_comment(profile, temp_format("#" FACT_CONVERTED_FROM "=%s", FORMATS[dump->kind]));
    if (dump->kind == TEXT_DUMP_GROWTH) {
        profile_add_comment(profile, WARNING_PREFIX "this is what tcmalloc took from the system, "
                                                    "and not what is live");
    }
}

static uint32_t mapping_for(struct converter *converter, uint32_t index) {
    struct profile *profile = converter->profile;
    if (converter->mappings[index] == 0) {
        VECTOR_PUSH(profile->mappings,
                    profile_own_mapping(profile, converter->dump->map.code.items[index]));
        converter->mappings[index] = (uint32_t)profile->mappings.count;
    }
    return converter->mappings[index] - 1;
}

static void add_location(struct profile *profile, const struct text_frame *frame,
                         uint32_t mapping) {
    const char *name = frame->function;
    VECTOR_PUSH(profile->locations,
                {frame->address, mapping, (uint32_t)profile->lines.count, *name != '\0'});
    if (*name) {
        VECTOR_PUSH(profile->lines,
                    profile_own_line(profile, (struct line){name, name, frame->file, frame->line}));
    }
}

static uint32_t location_for(struct converter *converter, uint32_t index) {
    struct profile *profile = converter->profile;
    if (converter->locations[index] != 0) {
        return converter->locations[index] - 1;
    }
    struct text_frame frame = converter->dump->frames.items[index];
    uint32_t mapping = memory_map_find(&converter->dump->map, frame.address);
    if (mapping != PROFILE_NONE) {
        mapping = mapping_for(converter, mapping);
    } else if (converter->dump->kind != TEXT_DUMP_GO) {
        converter->has_unmapped_frames = true;
        frame.function = "[generated code]";
    }
    add_location(profile, &frame, mapping);
    converter->locations[index] = (uint32_t)profile->locations.count;
    return converter->locations[index] - 1;
}

/* Packaged allocators are stripped, so their inner frames could not be dropped by name. */
static bool is_in_allocator(const struct text_dump *dump, uint32_t frame) {
    uint32_t mapping = memory_map_find(&dump->map, dump->frames.items[frame].address);
    const char *name =
        mapping == PROFILE_NONE ? "" : text_base_name(dump->map.code.items[mapping].path);
    return text_after_prefix(name, "libjemalloc") || text_after_prefix(name, "libtcmalloc");
}

static double mean_size(const struct text_counts *counts) {
    const struct text_amount *amount =
        counts->allocated.objects > 0 ? &counts->allocated : &counts->live;
    return amount->objects > 0 ? amount->bytes / amount->objects : 0;
}

static void add_amount(struct text_amount *sum, struct text_amount part) {
    sum->objects += part.objects;
    sum->bytes += part.bytes;
}

/* tcmalloc writes a row for each block. Rows of one stack and size are added up before they are
 * scaled, or each one's count would be rounded the same way. */
static void add_row(struct converter *converter, const struct text_row *row) {
    const struct text_dump *dump = converter->dump;
    struct profile *profile = converter->profile;
    struct sample sample = {.first_location = (uint32_t)profile->stacks.count};
    double size = mean_size(&row->counts);
    VECTOR(uint64_t) key = {0};
    VECTOR_PUSH(key, (uint64_t)fmin(size, LARGEST_VALUE));
    for (uint32_t i = 0; i < row->depth; i++) {
        uint32_t frame = dump->stacks.items[row->first_frame + i];
        if (sample.depth > 0 || !is_in_allocator(dump, frame)) {
            VECTOR_PUSH(key, location_for(converter, frame));
            sample.depth++;
        }
    }
    uint32_t number =
        keyed_add(&converter->sample_numbers, key.items, key.count * sizeof *key.items);
    if (number == profile->samples.count) {
        for (uint32_t i = 0; i < sample.depth; i++) {
            VECTOR_PUSH(profile->stacks, (uint32_t)key.items[1 + i]);
        }
        /* Only Go promises that the blocks of a row have one size. */
        if (dump->kind == TEXT_DUMP_GO) {
            const struct value_type *label = &LABELS[LABEL_SIZE_CLASS];
            sample.first_label = (uint32_t)profile->labels.count;
            sample.label_count = 1;
            VECTOR_PUSH(profile->labels,
                        profile_own_label(profile, (struct label){label->type, "", label->unit,
                                                                  (int64_t)key.items[0]}));
        }
        VECTOR_PUSH(profile->samples, sample);
    }
    VECTOR_EXTEND(converter->counts, profile->samples.count);
    add_amount(&converter->counts.items[number].live, row->counts.live);
    add_amount(&converter->counts.items[number].allocated, row->counts.allocated);
    free(key.items);
}

/* A block is sampled with the probability 1 - exp(-size / rate). jemalloc 5.3 adjusts its counts
 * so that this formula gives its own estimates, and does that even at a rate of 1. */
static bool add_values(struct converter *converter, struct text_amount amount) {
    const struct text_dump *dump = converter->dump;
    bool is_sampled = dump->rate > 1 || dump->kind == TEXT_DUMP_JEMALLOC;
    double probability = is_sampled && amount.bytes > 0
                             ? -expm1(-amount.bytes / amount.objects / (double)dump->rate)
                             : 1;
    if (fmax(amount.objects, amount.bytes) / probability > LARGEST_VALUE) {
        return FAIL("damaged: a row stands for more than any process could allocate");
    }
    VECTOR_PUSH(converter->profile->values, llround(amount.objects / probability));
    VECTOR_PUSH(converter->profile->values, llround(amount.bytes / probability));
    return true;
}

static struct text_amount remainder_of(struct text_amount total, struct text_amount listed) {
    return total.bytes > listed.bytes
               ? (struct text_amount){fmax(total.objects - listed.objects, 1),
                                      total.bytes - listed.bytes}
               : (struct text_amount){0};
}

/* gperftools cuts a dump to 1 MiB by leaving out the rows that hold least, but its header counts
 * them. jemalloc's header is adjusted apart from its rows, so it is not their sum. */
static void add_missing_rows(struct converter *converter) {
    const struct text_dump *dump = converter->dump;
    struct profile *profile = converter->profile;
    struct text_counts listed = {0};
    FOR_EACH (row, dump->rows) {
        add_amount(&listed.live, row->counts.live);
        add_amount(&listed.allocated, row->counts.allocated);
    }
    struct text_counts missing = {remainder_of(dump->total.live, listed.live),
                                  remainder_of(dump->total.allocated, listed.allocated)};
    if (dump->kind == TEXT_DUMP_JEMALLOC || missing.live.bytes + missing.allocated.bytes == 0) {
        return;
    }
    VECTOR_PUSH(converter->counts, missing);
    VECTOR_PUSH(profile->samples, {(uint32_t)profile->stacks.count, 1});
    VECTOR_PUSH(profile->stacks, (uint32_t)profile->locations.count);
    add_location(profile, &(struct text_frame){0, "[overflow]", EMPTY_STRING, 0}, PROFILE_NONE);
    profile_add_comment(profile, WARNING_PREFIX
                        "the dump lacks some stacks, as one does that gperftools "
                        "has cut to 1 MiB. Their share of its totals is under [overflow].");
}

static bool convert(struct converter *converter) {
    const struct text_dump *dump = converter->dump;
    add_header(converter->profile, dump);
    if (dump->map.code.count > 0) {
        mapping_for(converter, 0);
    }
    FOR_EACH (row, dump->rows) {
        add_row(converter, row);
    }
    add_missing_rows(converter);
    FOR_EACH (counts, converter->counts) {
        if ((counts_allocations(dump) && !add_values(converter, counts->allocated)) ||
            !add_values(converter, counts->live)) {
            return false;
        }
    }
    return dump->map.has_stack || !converter->has_unmapped_frames ||
           FAIL("truncated: its memory map ends early. Was it copied whole?");
}

bool text_profile_read(struct profile *profile, struct text_file *file) {
    struct text_dump dump = {0};
    bool valid = text_dump_read(&dump, file);
    struct converter converter = {.dump = &dump,
                                  .profile = profile,
                                  .locations = NEW(uint32_t, dump.frames.count),
                                  .mappings = NEW(uint32_t, dump.map.code.count)};
    valid = valid && convert(&converter);
    free(converter.locations);
    free(converter.mappings);
    free(converter.counts.items);
    keyed_free(&converter.sample_numbers);
    text_dump_free(&dump);
    return valid;
}

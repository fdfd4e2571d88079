/* Any bytes as a list of changes to a still copy of the process that HEAP_PID names. The walk must
 * end, read only what was copied, and keep the promises of heap_walk.h. The account of the resident
 * set must still add up. */
#include "fuzzer.h"
#include "scan/accounting.h"
#include "scan/glibc.h"
#include "support/temp.h"
#include "target/still_taking.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "broken: %s\n", #condition), abort()))

struct span {
    uint64_t start, end;
};

struct checker {
    struct heap_visitor visitor;
    VECTOR(struct span) segments;
    uint64_t reached, blocks;
};

struct change {
    uint8_t group, kind;
    uint16_t place;
    int32_t value;
};

struct old_word {
    void *place;
    uint64_t value;
};

typedef VECTOR(uint64_t) address_vector;

static struct still still;
/* The words that are not 0, region by region, so that small regions get their share of changes. */
static VECTOR(address_vector) groups;

static void check_segment(struct heap_visitor *visitor, uint64_t start, uint64_t end) {
    struct checker *checker = (struct checker *)visitor;
    REQUIRE(start < end && start % 8 == 0 && end % 8 == 0);
    for (uint64_t at = start; at < end; at = still_region_at(&still, at)->end) {
        REQUIRE(still_region_at(&still, at));
    }
    FOR_EACH (other, checker->segments) {
        REQUIRE(end <= other->start || start >= other->end);
    }
    VECTOR_PUSH(checker->segments, {start, end});
    checker->reached = start;
}

static void check_block(struct heap_visitor *visitor, uint64_t address, uint64_t size) {
    struct checker *checker = (struct checker *)visitor;
    REQUIRE(checker->segments.count > 0);
    uint64_t end = checker->segments.items[checker->segments.count - 1].end;
    REQUIRE(address % 16 == 0 && address >= checker->reached && address < end);
    REQUIRE(size > 0 && size <= end - address);
    checker->reached = address + size;
    checker->blocks++;
}

static enum heap_coverage walk_and_check(uint64_t *blocks) {
    struct checker checker = {.visitor = {check_segment, check_block}};
    struct heap_walk walk = glibc_walk(&still, &checker.visitor);
    REQUIRE(walk.coverage != HEAP_UNKNOWN || checker.segments.count == 0);
    REQUIRE(walk.coverage == HEAP_WHOLE ? !walk.is_worth_retrying : walk.trouble != NULL);
    *blocks = checker.blocks;
    free(checker.segments.items);
    temp_release();
    return walk.coverage;
}

static void account_and_check(void) {
    struct profile *profile = profile_create("account");
    bool is_worth_retrying;
    struct account account = accounting_make(profile, &still, &(module_vector){0},
                                             (struct accounting_terms){0}, &is_worth_retrying);
    int64_t sum = 0;
    for (size_t part = 0; part < PART_COUNT; part++) {
        REQUIRE(account.figures[part] >= ACCOUNT_UNKNOWN);
        sum += account.figures[part] > 0 ? account.figures[part] : 0;
    }
    REQUIRE(sum == account.figures[FIGURE_RESIDENT] && sum > 0);
    REQUIRE(account.figures[FIGURE_TRIMMABLE] <= account.figures[PART_HEAP_FREE]);
    profile_free(profile);
    temp_release();
}

static void *duplicate(const void *bytes, size_t size) {
    return memcpy(memory_allocate(size, 1), bytes, size);
}

/* Each region gets a block of its own, so that the sanitizer sees a read beyond it. */
static void take_image(void) {
    const char *pid = getenv("HEAP_PID");
    REQUIRE(pid && still_take(&still, (pid_t)strtol(pid, NULL, 10),
                              &(struct still_limits){.purpose = STILL_FOR_BOTH}));
    FOR_EACH (region, still.regions) {
        region->path = duplicate(region->path, strlen(region->path) + 1);
        if (!region->bytes) {
            continue;
        }
        size_t size = region->end - region->start;
        region->bytes = duplicate(region->bytes, size);
        region->copied = duplicate(region->copied, (size / still.page_size + 63) / 64 * 8);
        address_vector words = {0};
        for (uint64_t at = 0; region->is_writable && at < size; at += 8) {
            if (((const uint64_t *)region->bytes)[at / 8]) {
                VECTOR_PUSH(words, region->start + at);
            }
        }
        if (words.count > 0) {
            VECTOR_PUSH(groups, words);
        }
    }
    /* The sanitizer does not look for pointers in an arena, so the pool would count as a leak. */
    string_pool_free(&still.strings);
    uint64_t blocks;
    REQUIRE(walk_and_check(&blocks) == HEAP_WHOLE && blocks > 0);
}

static uint64_t pick_address(uint32_t group, uint32_t place) {
    const address_vector *words = &groups.items[group % groups.count];
    return words->items[place % words->count];
}

static uint64_t new_value(struct change change, uint64_t address, uint64_t old) {
    uint64_t value = (uint64_t)(int64_t)change.value;
    uint64_t other = pick_address((uint8_t)value, (uint32_t)value >> 8);
    uint64_t near = address + (uint64_t)(int8_t)value * 8;
    const uint64_t choices[] = {0,
                                value,
                                value << 32 | (old & UINT32_MAX),
                                old ^ UINT64_C(1) << value % 64,
                                old + (uint64_t)(int8_t)value * 16,
                                old + (uint64_t)(int8_t)value * still.page_size,
                                other,
                                other ^ address >> 12,
                                near,
                                near ^ address >> 12,
                                still_word_at(&still, other),
                                still_word_at(&still, near),
                                (other - address) | 1};
    return choices[change.kind / 4 % (sizeof choices / sizeof *choices)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (groups.count == 0) {
        take_image();
    }
    VECTOR(struct old_word) undo = {0};
    for (struct change change; size >= sizeof change;
         data += sizeof change, size -= sizeof change) {
        memcpy(&change, data, sizeof change);
        static const int64_t beside[] = {0, 0, -8, 8};
        uint64_t address =
            pick_address(change.group, change.place) + (uint64_t)beside[change.kind % 4];
        uint64_t *place = (uint64_t *)still_bytes_at(&still, address, sizeof *place);
        if (place) {
            VECTOR_PUSH(undo, {place, *place});
            *place = new_value(change, address, *place);
        }
    }
    uint64_t blocks;
    walk_and_check(&blocks);
    account_and_check();
    while (undo.count-- > 0) {
        memcpy(undo.items[undo.count].place, &undo.items[undo.count].value, sizeof(uint64_t));
    }
    free(undo.items);
    return 0;
}

#include "serve/scrape_limits.h"

#include "base/text.h"
#include "profile/aliases.h"

#include <string.h>

/* The most that each part takes in protocol buffers. A field is a byte and a varint. An id, an
 * index or a length is below 2^21 in a file of this size, and so takes at most 3 bytes. */
enum {
    SMALL_FIELD = 4,
    LARGE_FIELD = 11,
    FUNCTION_BYTES = 2 + 4 * SMALL_FIELD + LARGE_FIELD,
    MAPPING_BYTES = 2 + 3 * SMALL_FIELD + 3 * LARGE_FIELD + 4 * 2,
    LOCATION_BYTES = 3 * SMALL_FIELD + LARGE_FIELD + 2,
    ROW_BYTES = 2 * SMALL_FIELD + 2,
    LABEL_BYTES = 2 + 3 * SMALL_FIELD + 1,
    /* The header, the row for the rest and its comment, and the labels that a scraper adds. */
    SPARE_BYTES = 16 << 10,
};

/* The price of one row, which is worked out first and then, if it is affordable, paid. */
struct bill {
    struct scrape_account *account;
    bool is_paid;
    size_t bytes;
};

static size_t varint_bytes(uint64_t number) {
    size_t bytes = 1;
    while (number >>= 7) {
        bytes++;
    }
    return bytes;
}

/* A part that comes twice in a row is priced twice, but paid for once. */
static bool is_new(struct bill *bill, const void *key, size_t size) {
    struct keyed *counted = &bill->account->counted;
    uint32_t count = counted->count;
    return bill->is_paid ? keyed_add(counted, key, size) == count
                         : keyed_find(counted, key, size) == KEYED_ABSENT;
}

static void add_string(struct bill *bill, const char *text) {
    bill->bytes += is_new(bill, &text, sizeof text) ? SMALL_FIELD + strlen(text) : 0;
}

static void add_mapping(struct bill *bill, uint32_t index) {
    if (index != PROFILE_NONE && is_new(bill, &index, sizeof index)) {
        const struct mapping *mapping = &bill->account->profile->mappings.items[index];
        bill->bytes += MAPPING_BYTES;
        add_string(bill, mapping->path);
        add_string(bill, mapping->build_id);
    }
}

static void add_line(struct bill *bill, const struct line *line) {
    bill->bytes += 2 + SMALL_FIELD + 2 + varint_bytes((uint64_t)line->number) +
                   varint_bytes((uint64_t)line->column);
    uint64_t function[] = {(uintptr_t)line->function, (uintptr_t)line->system_name,
                           (uintptr_t)line->file, (uint64_t)line->function_start};
    if (is_new(bill, function, sizeof function)) {
        bill->bytes += FUNCTION_BYTES;
        add_string(bill, line->function);
        add_string(bill, line->system_name);
        add_string(bill, line->file);
    }
}

static void add_location(struct bill *bill, const struct location *location) {
    bill->bytes += LOCATION_BYTES;
    add_mapping(bill, location->mapping);
    for (uint32_t i = 0; i < location->line_count; i++) {
        const struct line *line = &bill->account->profile->lines.items[location->first_line + i];
        add_line(bill, line);
        if (location->folded) {
            bill->bytes += sizeof ALIASES_FOLDED_COMMENT + strlen(line->function) + 2 * LARGE_FIELD;
        }
    }
}

static size_t bytes_of_row(struct scrape_account *account, const struct sample *row, bool is_paid) {
    const struct profile *profile = account->profile;
    struct bill bill = {account, is_paid, ROW_BYTES};
    size_t first_value = (size_t)(row - profile->samples.items) * profile->types.count;
    for (size_t type = 0; type < profile->types.count; type++) {
        bill.bytes += varint_bytes((uint64_t)profile->values.items[first_value + type]);
    }
    uint32_t last_id = account->location_count;
    for (uint32_t i = 0; i < row->depth; i++) {
        uint32_t index = profile->stacks.items[row->first_location + i];
        uint32_t id = account->location_ids[index];
        if (id == 0) {
            add_location(&bill, &profile->locations.items[index]);
            id = ++last_id;
        }
        if (is_paid) {
            account->location_ids[index] = id;
            account->location_count = last_id;
        }
        bill.bytes += varint_bytes(id);
    }
    for (uint32_t i = 0; i < row->label_count; i++) {
        const struct label *label = &profile->labels.items[row->first_label + i];
        bill.bytes += LABEL_BYTES + varint_bytes((uint64_t)label->number);
        add_string(&bill, label->key);
        add_string(&bill, label->text);
        add_string(&bill, label->unit);
    }
    return bill.bytes;
}

void scrape_account_open(struct scrape_account *account, const struct profile *profile) {
    *account = (struct scrape_account){
        .profile = profile, .rows = 1, .location_ids = NEW(uint32_t, profile->locations.count)};
    struct bill bill = {account, true, SPARE_BYTES};
    add_mapping(&bill, profile->mappings.count > 0 ? 0 : PROFILE_NONE);
    FOR_EACH (comment, profile->comments) {
        /* One about folded code is counted with its location. */
        if (!text_after_prefix(*comment, ALIASES_FOLDED_COMMENT)) {
            bill.bytes += 2 * SMALL_FIELD + strlen(*comment);
        }
    }
    account->bytes = bill.bytes;
}

bool scrape_account_add(struct scrape_account *account, const struct sample *row, double share) {
    bool fits =
        (double)(account->rows + 1) <= share * SCRAPE_MOST_ROWS &&
        (double)(account->bytes + bytes_of_row(account, row, false)) <= share * SCRAPE_MOST_BYTES;
    if (fits) {
        account->rows++;
        account->bytes += bytes_of_row(account, row, true);
    }
    return fits;
}

double scrape_account_used(const struct scrape_account *account) {
    double rows = (double)account->rows / SCRAPE_MOST_ROWS;
    double bytes = (double)account->bytes / SCRAPE_MOST_BYTES;
    return rows > bytes ? rows : bytes;
}

void scrape_account_close(struct scrape_account *account) {
    free(account->location_ids);
    keyed_free(&account->counted);
}

/* There are two layouts. In both, "1: 64 [3: 192]" gives the live objects and bytes, and then all
 * that were allocated.
 *
 *     heap profile: 1: 64 [3: 192] @ KIND/RATE        heap_v2/RATE
 *     1: 64 [3: 192] @ 0x401234 0x401567                t*: 1: 64 [3: 192]
 *                                                     @ 0x401234 0x401567
 *                                                       t*: 1: 64 [3: 192]
 *
 * The second is jemalloc's. Go follows each row with comments that name its frames, and ends with
 * its runtime's statistics. The others end with a memory map. */
#include "formats/text_dump.h"

#include "support/error.h"

#include <string.h>

#define HEADER "heap profile:"
#define JEMALLOC_HEADER "heap_v2/"
/* tcmalloc puts such lines before the header. */
#define REMARK "%warn"
#define GO_STATISTICS "# runtime.MemStats"

static const struct {
    const char *name;
    enum text_dump_kind kind;
    uint64_t rate_divisor; /* 0 if no rate follows the name */
} KINDS[] = {
    {"heapprofile", TEXT_DUMP_GPERFTOOLS, 0},
    {"heap_v2/", TEXT_DUMP_TCMALLOC, 1},
    {"heapz_v2/", TEXT_DUMP_TCMALLOC, 1},
    {"growthz", TEXT_DUMP_GROWTH, 0},
    {"growth", TEXT_DUMP_GROWTH, 0},
    /* Go states twice its rate. */
    {"heap/", TEXT_DUMP_GO, 2},
};

struct parser {
    struct text_dump *dump;
    bool awaits_counts; /* jemalloc's last stack, or its header, has had none yet */
    bool has_names;     /* Go's comments have replaced the last row's addresses */
};

bool text_dump_is_next(const struct text_file *file) {
    const char *text = text_file_peek(file);
    return text_file_take(&text, HEADER) || text_file_take(&text, JEMALLOC_HEADER) ||
           text_file_take(&text, REMARK);
}

static bool take_amount(const char **text, struct text_amount *amount) {
    uint64_t objects;
    uint64_t bytes;
    if (!text_file_take_decimal(text, &objects) || !text_file_take(text, ":") ||
        !text_file_take_decimal(text, &bytes)) {
        return false;
    }
    *amount = (struct text_amount){(double)objects, (double)bytes};
    return objects > 0 || bytes == 0;
}

static bool take_counts(const char **text, struct text_counts *counts) {
    return take_amount(text, &counts->live) && text_file_take(text, "[") &&
           take_amount(text, &counts->allocated) && text_file_take(text, "]");
}

static bool take_rate(const char **text, uint64_t divisor, struct text_dump *dump) {
    uint64_t stated = 0;
    bool valid = divisor == 0 || (text_file_take_decimal(text, &stated) && stated <= INT64_MAX);
    dump->rate = divisor == 0 ? 1 : (int64_t)(stated / divisor);
    return valid && !**text;
}

static bool parse_header(struct text_dump *dump, const char *line) {
    if (text_file_take(&line, JEMALLOC_HEADER)) {
        dump->kind = TEXT_DUMP_JEMALLOC;
        return take_rate(&line, 1, dump);
    }
    if (!text_file_take(&line, HEADER) || !take_counts(&line, &dump->total) ||
        !text_file_take(&line, "@")) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (text_file_take(&line, KINDS[i].name)) {
            dump->kind = KINDS[i].kind;
            return take_rate(&line, KINDS[i].rate_divisor, dump);
        }
    }
    return false;
}

static bool read_header(struct text_dump *dump, struct text_file *file) {
    const char *line = "";
    for (char *next;
         (!*line || text_file_take(&line, REMARK)) && (next = text_file_next_line(file));) {
        line = text_file_trim(next);
    }
    if (!parse_header(dump, line)) {
        return FAIL("line %zu is not the header of a heap dump that heapprof knows: '%.100s'",
                    file->line_number, line);
    }
    return dump->rate > 0 ||
           FAIL("holds nothing, because sampling was off.%s",
                dump->kind == TEXT_DUMP_GO         ? " Set runtime.MemProfileRate."
                : dump->kind == TEXT_DUMP_TCMALLOC ? " Set TCMALLOC_SAMPLE_PARAMETER=524288."
                                                   : "");
}

static struct text_row *last_row(const struct text_dump *dump) {
    return &dump->rows.items[dump->rows.count - 1];
}

static void add_frame(struct text_dump *dump, struct text_frame frame) {
    uint32_t number = keyed_add(&dump->frame_numbers, &frame, sizeof frame);
    if (number == dump->frames.count) {
        VECTOR_PUSH(dump->frames, frame);
    }
    VECTOR_PUSH(dump->stacks, number);
    last_row(dump)->depth++;
}

/* Begins a row. An unwinder may end a stack with a null address, which is no frame. */
static bool parse_stack(struct text_dump *dump, const char *text, struct text_counts counts) {
    VECTOR_PUSH(dump->rows, {counts, (uint32_t)dump->stacks.count, 0});
    while (*text && last_row(dump)->depth <= PROFILE_DEEPEST_STACK) {
        uint64_t address = 0;
        if (!text_file_take(&text, "(nil)") && !text_file_take_hex(&text, &address)) {
            return false;
        }
        if (address != 0) {
            add_frame(dump, (struct text_frame){address - 1, EMPTY_STRING, EMPTY_STRING, 0});
        }
    }
    return true;
}

/* Parses what follows the # of "#  0x4a5b2c  main.load+0x4c  /src/main.go:17". Only the address is
 * there for a frame of C. Unlike the row's addresses, these leave out the runtime's allocator. */
static bool parse_go_frame(struct parser *parser, const char *text) {
    struct text_dump *dump = parser->dump;
    struct text_frame frame = {.function = EMPTY_STRING, .file = EMPTY_STRING};
    if (dump->rows.count == 0 || !text_file_take_hex(&text, &frame.address)) {
        return false;
    }
    if (*text) {
        text += strspn(text, " \t");
        const char *file = strstr(text, "+0x");
        const char *colon = file ? strrchr(file, ':') : NULL;
        const char *number = colon ? colon + 1 : "";
        uint64_t line;
        if (!colon || !text_file_take_decimal(&number, &line) || *number || line > INT64_MAX) {
            return false;
        }
        frame.function = string_pool_add_bytes(&dump->strings, text, (size_t)(file - text));
        file += strcspn(file, " \t:");
        file += strspn(file, " \t");
        frame.file = string_pool_add_bytes(&dump->strings, file, (size_t)(colon - file));
        frame.line = (int64_t)line;
    }
    if (!parser->has_names) {
        dump->stacks.count = last_row(dump)->first_frame;
        last_row(dump)->depth = 0;
        parser->has_names = true;
    }
    add_frame(dump, frame);
    return true;
}

static bool parse_line(struct parser *parser, const char *line) {
    if (text_file_take(&line, "#")) {
        const char *text = line;
        return parser->dump->kind != TEXT_DUMP_GO || !text_file_take(&text, "0x") ||
               parse_go_frame(parser, line);
    }
    struct text_counts counts;
    parser->has_names = false;
    return take_counts(&line, &counts) && text_file_take(&line, "@") &&
           parse_stack(parser->dump, line, counts);
}

static bool parse_jemalloc_line(struct parser *parser, const char *line) {
    struct text_dump *dump = parser->dump;
    bool awaited = parser->awaits_counts;
    if (text_file_take(&line, "@")) {
        parser->awaits_counts = true;
        return !awaited && parse_stack(dump, line, (struct text_counts){0});
    }
    if (text_file_take(&line, "t*:")) {
        parser->awaits_counts = false;
        return awaited &&
               take_counts(&line, dump->rows.count > 0 ? &last_row(dump)->counts : &dump->total) &&
               !*line;
    }
    /* Other labels, such as a thread's "t7:", only break those counts down. */
    return line[0] == '#' || (!awaited && line[0] >= 'a' && line[0] <= 'z' &&
                              line[strspn(line, "abcdefghijklmnopqrstuvwxyz0123456789_")] == ':');
}

static bool is_within_limits(const struct text_dump *dump) {
    if (dump->rows.count > 0 && last_row(dump)->depth > PROFILE_DEEPEST_STACK) {
        return FAIL("has more frames in a stack than the limit of %d", PROFILE_DEEPEST_STACK);
    }
    return (dump->rows.count <= PROFILE_MOST_ENTRIES &&
            dump->frames.count <= PROFILE_MOST_ENTRIES &&
            dump->stacks.count <= PROFILE_MOST_FRAMES) ||
           FAIL("is over the limit of %d stacks or addresses, or of %d frames",
                PROFILE_MOST_ENTRIES, PROFILE_MOST_FRAMES);
}

/* A second dump in the same file must not be passed over in silence. */
static bool read_go_statistics(struct text_file *file) {
    for (char *line; (line = text_file_next_line(file));) {
        line = text_file_trim(line);
        if (*line && *line != '#') {
            return FAIL("damaged: line %zu follows the end of the dump: '%.60s'", file->line_number,
                        line);
        }
    }
    return true;
}

bool text_dump_read(struct text_dump *dump, struct text_file *file) {
    if (!read_header(dump, file)) {
        return false;
    }
    bool is_jemalloc = dump->kind == TEXT_DUMP_JEMALLOC;
    struct parser parser = {.dump = dump, .awaits_counts = is_jemalloc};
    for (char *line; (line = text_file_next_line(file));) {
        line = text_file_trim(line);
        if (!parser.awaits_counts && memory_map_begins(line)) {
            return memory_map_read(&dump->map, file);
        }
        if (dump->kind == TEXT_DUMP_GO && strcmp(line, GO_STATISTICS) == 0) {
            return read_go_statistics(file);
        }
        if (*line && !(is_jemalloc ? parse_jemalloc_line : parse_line)(&parser, line)) {
            return FAIL("damaged or truncated: line %zu does not belong in a heap dump: '%.60s'",
                        file->line_number, line);
        }
        if (!is_within_limits(dump)) {
            return false;
        }
    }
    return FAIL("truncated: it ends before its %s",
                dump->kind == TEXT_DUMP_GO
                    ? "runtime.MemStats. Was it copied whole?"
                    : "MAPPED_LIBRARIES. Was it copied whole, and did the process have /proc?");
}

void text_dump_free(struct text_dump *dump) {
    free(dump->rows.items);
    free(dump->stacks.items);
    free(dump->frames.items);
    keyed_free(&dump->frame_numbers);
    string_pool_free(&dump->strings);
    memory_map_free(&dump->map);
}

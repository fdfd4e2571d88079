#include "profile/perf_map.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/symbols.h"

#include <fcntl.h>
#include <limits.h>

/* A longer line is passed over. */
#define CHUNK 65536
#define LONGEST_NAME 1024
/* A runtime only ever adds lines, and a dump must not take long. So only the newest are read. */
#define MOST_BYTES (UINT64_C(256) << 20)
/* No function is this large, so no one line can make us visit every frame. */
#define LARGEST_CODE (UINT64_C(16) << 20)
/* A file's time is taken from a coarse clock, and some file systems keep only seconds. */
#define CLOCK_SLACK (2 * CLOCK_SECOND)

struct naming {
    struct arena *arena;
    struct symbol_query *queries; /* `folded_with` is set where different names have been given */
    size_t count;
    size_t budget; /* of frames that may yet be given a name, or compared with one */
};

static bool read_hexadecimal(char **text, uint64_t *value) {
    char *next = *text + (text_after_prefix(*text, "0x") ? 2 : 0);
    const char *first = next;
    for (*value = 0; next - first < 16; next++) {
        unsigned digit = (unsigned)(*next - '0');
        unsigned letter = (unsigned)((*next | 0x20) - 'a');
        if (digit >= 10 && letter >= 6) {
            break;
        }
        *value = *value << 4 | (digit < 10 ? digit : letter + 10);
    }
    *text = next + strspn(next, " \t");
    return next > first && *text > next;
}

/* V8 compiles a function again as it gets hot, and marks each form: "JS:*name file:line:column". */
static char *without_tier(char *name) {
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "Eval:", "Script:", "InterpretedFunction:"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_after_prefix(name, kinds[i])) {
            name += strlen(kinds[i]);
            name += strspn(name, "~^+*'");
            /* This marks it for `separate_source`. The kind has left room. */
            *--name = '\n';
            break;
        }
    }
    return name;
}

static size_t first_at_or_after(const struct naming *naming, uint64_t address) {
    size_t low = 0;
    for (size_t high = naming->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (naming->queries[middle].address < address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Code is freed and its address used again. The file does not say when, so a frame that two names
 * cover gets neither. */
static void read_line(struct naming *naming, char *line, char *end) {
    uint64_t start;
    uint64_t size;
    end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
    if (!read_hexadecimal(&line, &start) || !read_hexadecimal(&line, &size) || !*line ||
        size > LARGEST_CODE) {
        return;
    }
    char *copy = NULL;
    const char *name = without_tier(line);
    for (size_t i = first_at_or_after(naming, start);
         i < naming->count && naming->queries[i].address - start < size && naming->budget > 0;
         i++, naming->budget--) {
        const struct symbol_query *query = &naming->queries[i];
        if (*query->name) {
            *query->folded_with |= strncmp(*query->name, name, LONGEST_NAME) != 0;
        } else if (copy ||
                   (copy = ARENA_NEW(naming->arena, char, strnlen(name, LONGEST_NAME) + 1))) {
            *query->name = memcpy(copy, name, strnlen(name, LONGEST_NAME));
        }
    }
}

/* A last line without its end may be half written, and is passed over. */
static void read_lines(struct naming *naming, int descriptor, uint64_t size) {
    char *text = ARENA_NEW(naming->arena, char, CHUNK);
    uint64_t offset = size > MOST_BYTES ? size - MOST_BYTES : 0;
    bool is_within_line = offset > 0;
    while (text && offset < size) {
        ssize_t count = system_read_at(descriptor, text, CHUNK, offset);
        char *line = text;
        for (char *end; count > 0 && (end = memchr(line, '\n', (size_t)(text + count - line)));
             line = end + 1, is_within_line = false) {
            if (!is_within_line) {
                read_line(naming, line, end);
            }
        }
        if (count < CHUNK) {
            break;
        }
        is_within_line = line == text;
        offset += is_within_line ? CHUNK : (uint64_t)(line - text);
    }
}

/* Cuts a number and the colon before it off the end of the text. Returns 0 if there is none. */
static uint32_t cut_number(char *text) {
    char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : NULL;
    uint64_t number;
    if (!colon || !text_read_decimal(&digits, &number) || *digits || number > INT32_MAX) {
        return 0;
    }
    *colon = '\0';
    return (uint32_t)number;
}

/* The line is where the function begins, since the file has no others. */
static void separate_source(struct arena *arena, struct snapshot_frame *frame) {
    size_t size = strlen(frame->name);
    char *name = ARENA_NEW(arena, char, size);
    if (!name) {
        return;
    }
    memcpy(name, frame->name + 1, size);
    /* Both a getter's name and a path may have spaces. */
    char *space = strstr(name, " /");
    space = space ? space : strstr(name, " file://");
    space = space ? space : strrchr(name, ' ');
    if (space) {
        *space++ = '\0';
        uint32_t last = cut_number(space);
        uint32_t before = last != 0 ? cut_number(space) : 0;
        frame->line = before != 0 ? before : last;
        frame->file = space + (text_after_prefix(space, "file://") ? strlen("file://") : 0);
    }
    frame->name = *name ? name : "(anonymous)";
}

/* Returns a descriptor, or -1. An earlier process with the same id may have left the file. A link
 * or a device is not opened, since that could have effects or never end. */
static int open_map(const struct snapshot *snapshot, const char *root, struct stat *status) {
    const struct reader_summary *summary = &snapshot->summary;
    char *path = ARENA_NEW(snapshot->arena, char, PATH_MAX);
    if (!path || !text_format(path, PATH_MAX, "%s/tmp/perf-%u.map", root, summary->identity.pid) ||
        system_stat(path, status, false) < 0 || !S_ISREG(status->st_mode)) {
        return -1;
    }
    int descriptor = system_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor >= 0 &&
        (system_stat_descriptor(descriptor, status) < 0 || !S_ISREG(status->st_mode) ||
         (!summary->is_attached && (uint64_t)status->st_mtim.tv_sec * CLOCK_SECOND + CLOCK_SLACK <
                                       summary->identity.started))) {
        system_close(descriptor);
        return -1;
    }
    return descriptor;
}

static bool is_generated(const struct snapshot_frame *frame) {
    return frame_module(frame->frame) == FRAME_NO_MODULE;
}

void perf_map_name_frames(struct snapshot *snapshot, const char *root) {
    struct naming naming = {snapshot->arena, .budget = MOST_BYTES};
    size_t count = 0;
    TABLE_FOR_EACH (struct snapshot_frame, frame, snapshot->frames) {
        count += is_generated(frame);
    }
    struct stat status;
    int descriptor =
        count > 0 && (naming.queries = ARENA_NEW(naming.arena, struct symbol_query, count))
            ? open_map(snapshot, root, &status)
            : -1;
    if (descriptor < 0) {
        return;
    }
    TABLE_FOR_EACH (struct snapshot_frame, frame, snapshot->frames) {
        if (is_generated(frame)) {
            naming.queries[naming.count++] =
                (struct symbol_query){frame->frame, &frame->name, &frame->folded_with};
        }
    }
    symbols_sort(naming.queries, naming.count);
    read_lines(&naming, descriptor, (uint64_t)status.st_size);
    system_close(descriptor);
    TABLE_FOR_EACH (struct snapshot_frame, frame, snapshot->frames) {
        if (is_generated(frame) && frame->folded_with != 0) {
            frame->name = NULL;
            frame->folded_with = 0;
        } else if (is_generated(frame) && frame->name && frame->name[0] == '\n') {
            separate_source(naming.arena, frame);
        }
    }
}

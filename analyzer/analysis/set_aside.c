#include "analysis/set_aside.h"

#include "analysis/estimate.h"
#include "analysis/origin.h"
#include "support/format.h"
#include "symbols/symbolizer.h"

#include <math.h>
#include <string.h>

static const char STREAMS[] = "the standard streams' buffers";
static const char THREADS[] = "the records of threads";
static const char START_UP[] = "what the runtime sets up before main";

/* A stack is of the first kind that one of the runtime's frames at its inner end matches. */
enum kind {
    KIND_CXX_STREAMS,
    KIND_RUST_THREADS,
    KIND_THREADS,
    KIND_LOADER,
    KIND_LOCALES,
    KIND_TIME_ZONES,
    KIND_NAME_SERVICES,
    KIND_EXIT_HANDLERS,
    KIND_ENVIRONMENT,
    KIND_STREAMS,
    KIND_START_UP,
    KIND_COUNT,
};

static const struct {
    const char *phrase;
    const char *functions;
    double most_blocks; /* more than this many are the program's doing */
} KINDS[KIND_COUNT] = {
    /* C++ has three narrow and three wide buffers, and Rust has fewer. */
    [KIND_CXX_STREAMS] = {STREAMS, "^std::(ios_base::(sync_with_stdio|Init)|io::stdio::)", 8},
    /* glibc keeps 40 MiB of the stacks of joined threads for reuse, each with one block. A stack
     * takes 2 MiB in Rust, and 8 MiB otherwise. */
    [KIND_RUST_THREADS] = {THREADS, "^std::sys::.*thread::.*Thread::new", 20},
    [KIND_THREADS] = {THREADS, "^_*pthread_create", 5},
    /* A library takes about six blocks, and large programs open several dozen. */
    [KIND_LOADER] = {"the loader's records", "^_*(dlm?open|dlerror|libc_dlopen|backtrace$)", 512},
    /* Loading one locale takes about 150 blocks, and its C++ facets 70 more. */
    [KIND_LOCALES] = {"locale data",
                      "^_*(setlocale|nl_|gconv_(find_shlib|load|read_conf)|(bind_?)?textdomain|"
                      "dcigettext|strerror)|^std::locale::",
                      384},
    /* A zone takes a block for its rules and one for each of its abbreviations. */
    [KIND_TIME_ZONES] = {"time zone data", "^_*(tzset|tzfile_|tz_convert|localtime|mktime)", 16},
    /* Each of a dozen databases has a few sources. */
    [KIND_NAME_SERVICES] = {"the name services' tables", "^_*(nss_|get(pw|gr)(nam|uid|gid))", 64},
    /* A block holds 32 handlers, and a large C++ program has hundreds of static objects. */
    [KIND_EXIT_HANDLERS] = {"exit handlers", "^_*((cxa_(thread_)?)?atexit|register_atfork)", 32},
    /* glibc keeps two blocks for every value ever set, so this allows a handful of variables. */
    [KIND_ENVIRONMENT] = {"the environment", "^_*(setenv|putenv|add_to_environ)", 16},
    /* There are three streams, and each may have a wide buffer too. */
    [KIND_STREAMS] = {STREAMS, "^_*IO_(.*doallocate|w?doallocbuf)", 6},
    /* These are libstdc++'s reserve for exceptions, and Rust's record of the main thread. */
    [KIND_START_UP] = {START_UP, "^std::rt::(lang_start_internal|init)", 16},
};

/* A frame's marks have a bit for each kind, and these. */
enum {
    OPENS_STREAM = 1U << KIND_COUNT,
    USES_STANDARD_STREAM = OPENS_STREAM << 1,
    IS_MARKED = OPENS_STREAM << 2,
};

#define STREAM_OPENERS "^_*(IO_)?(new_)?(fopen|fdopen|popen|tmpfile)"
#define STANDARD_STREAM_USERS                                                                      \
    "^_*(IO_|isoc[0-9]+_)?(puts|putchar|getchar|v?w?(print|scan)f)(_chk|_unlocked)?$|"             \
    "^__gnu_cxx::stdio_sync_filebuf"

/* The blocks that the runtime allocated for one call from outside it. */
struct call {
    uint32_t marks, caller;
    double blocks;
};

struct census {
    struct origins origins;
    uint32_t *frame_marks;
    struct keyed numbers;
    VECTOR(struct call) calls;
};

static uint32_t marks_of(struct census *census, uint32_t frame) {
    static struct pattern kinds[KIND_COUNT];
    static struct pattern openers;
    static struct pattern users;
    uint32_t *marks = &census->frame_marks[frame];
    if (*marks == 0) {
        const char *name = census->origins.view->frames.items[frame].function;
        struct pattern_memo *memo = census->origins.view->memo;
        *marks = IS_MARKED;
        for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
            *marks |= (uint32_t)pattern_recall(memo, &kinds[kind], KINDS[kind].functions, name)
                      << kind;
        }
        *marks |= pattern_recall(memo, &openers, STREAM_OPENERS, name) ? OPENS_STREAM : 0;
        *marks |=
            pattern_recall(memo, &users, STANDARD_STREAM_USERS, name) ? USES_STANDARD_STREAM : 0;
    }
    return *marks;
}

/* Returns KIND_COUNT if the call is of no kind. */
static enum kind kind_of(const struct call *call) {
    return (enum kind)__builtin_ctz(call->marks | 1U << KIND_COUNT);
}

static struct call call_of_row(struct census *census, const struct row *row) {
    const struct frame *frames = census->origins.view->frames.items;
    struct call call = {0};
    bool only_runtime_libraries = true;
    for (uint32_t depth = 0; depth < row->depth; depth++) {
        call.caller = row->frames[depth];
        /* A marker such as [truncated] may stand for anyone's code. */
        if (origin_of(&census->origins, call.caller) != ORIGIN_WRAPPER ||
            frames[call.caller].function[0] == '[') {
            return call;
        }
        call.marks |= marks_of(census, call.caller);
        only_runtime_libraries &= symbolizer_is_runtime(frames[call.caller].library);
    }
    /* The loader runs the libraries' constructors. */
    if (only_runtime_libraries && strstr(frames[call.caller].library, "/ld-")) {
        call.marks |= 1U << KIND_START_UP;
    }
    return call;
}

/* One sample may be of the only block that there is, however many it stands for. */
static double blocks_of_row(const struct row *row, struct measure objects) {
    struct estimate live = estimate_of_row(row, objects);
    return live.value > 0 && lround(live.samples) <= 1 ? 1 : fmax(0, (double)live.value);
}

static uint32_t count_row(struct census *census, const struct row *row, struct measure objects) {
    struct call call = call_of_row(census, row);
    uint32_t key[] = {call.marks, call.caller};
    uint32_t number = keyed_add(&census->numbers, key, sizeof key);
    if (number == census->calls.count) {
        VECTOR_PUSH(census->calls, call);
    }
    census->calls.items[number].blocks += blocks_of_row(row, objects);
    return number;
}

/* While the program has streams of its own open, a buffer may be one of theirs. */
static bool could_be_kept(const struct call *call, bool has_open_streams) {
    enum kind kind = kind_of(call);
    return kind < KIND_COUNT && call->blocks <= KINDS[kind].most_blocks &&
           (kind != KIND_STREAMS || !has_open_streams || (call->marks & USES_STANDARD_STREAM));
}

/* Returns the phrase of each call. A call that leaks does not count against the others of its kind,
 * but many calls that each keep a little do add up. */
static const char **judge_calls(const struct census *census) {
    bool has_open_streams = false;
    FOR_EACH (call, census->calls) {
        has_open_streams |=
            (call->marks & OPENS_STREAM) && kind_of(call) == KIND_COUNT && call->blocks > 0;
    }
    double blocks[KIND_COUNT + 1] = {0};
    FOR_EACH (call, census->calls) {
        blocks[kind_of(call)] += could_be_kept(call, has_open_streams) ? call->blocks : 0;
    }
    const char **phrases = NEW(const char *, census->calls.count);
    FOR_EACH (call, census->calls) {
        enum kind kind = kind_of(call);
        if (could_be_kept(call, has_open_streams) && blocks[kind] <= KINDS[kind].most_blocks) {
            phrases[call - census->calls.items] = KINDS[kind].phrase;
        }
    }
    return phrases;
}

const char **set_aside_rows(const struct view *view) {
    const char **phrases = NEW(const char *, view->rows.count);
    struct measure objects = estimate_measure(view, sample_type_name(SAMPLE_INUSE_OBJECTS));
    if (objects.index < 0) {
        return phrases;
    }
    struct census census = {origin_begin(view, NULL), NEW(uint32_t, view->frames.count)};
    uint32_t *row_calls = NEW(uint32_t, view->rows.count);
    for (size_t i = 0; i < view->rows.count; i++) {
        row_calls[i] = count_row(&census, &view->rows.items[i], objects);
    }
    const char **call_phrases = judge_calls(&census);
    for (size_t i = 0; i < view->rows.count; i++) {
        phrases[i] = call_phrases[row_calls[i]];
    }
    free(call_phrases);
    free(row_calls);
    free(census.calls.items);
    keyed_free(&census.numbers);
    free(census.frame_marks);
    origin_end(&census.origins);
    return phrases;
}

static int largest_first(const void *one, const void *other) {
    return COMPARE(((const struct set_aside_total *)other)->bytes,
                   ((const struct set_aside_total *)one)->bytes);
}

void set_aside_add(set_aside_totals *totals, const char *phrase, int64_t bytes) {
    if (bytes <= 0) {
        return;
    }
    size_t index = 0;
    while (index < totals->count && totals->items[index].phrase != phrase) {
        index++;
    }
    VECTOR_EXTEND(*totals, index + 1);
    totals->items[index] = (struct set_aside_total){phrase, SUM(totals->items[index].bytes, bytes)};
    VECTOR_SORT(*totals, largest_first);
}

const char *set_aside_describe(const set_aside_totals *totals) {
    const char *list = EMPTY_STRING;
    FOR_EACH (total, *totals) {
        list = temp_format("%s%s%s (%s)", list, *list ? ", " : "", total->phrase,
                           format_bytes((double)total->bytes));
    }
    return temp_format("Set aside, since the runtime keeps it until the process ends: %s.", list);
}

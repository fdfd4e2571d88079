#include "analysis/text_series.h"

#include "support/error.h"

#include <inttypes.h>
#include <regex.h>
#include <string.h>

/* jemalloc writes PREFIX.PID.NUMBER.i7.heap, with a letter for the reason, and gperftools writes
 * PREFIX.NUMBER.heap. */
#define NUMBERED_NAME "^(.*)[.]([0-9]+)([.](f|[imu][0-9]+))?[.]heap([.]gz)?$"

#define KEEP_DATES                                                                                 \
    "The dates of such files are their only clock: copy them with cp -p or rsync -t, or compare two with heapprof diff."

struct numbered {
    struct dump *facts;
    size_t position; /* among those given */
    /* It is empty if the file has no such name. A later run may use the same names, so it also has
     * the address of the program. */
    const char *process;
    uint64_t number;
};

typedef VECTOR(struct numbered) numbered_vector;

static int by_process_and_number(const void *one, const void *other) {
    const struct numbered *first = one;
    const struct numbered *second = other;
    int order = strcmp(first->process, second->process);
    return order ? order : COMPARE(first->number, second->number);
}

static void read_name(struct numbered *dump, const regex_t *name) {
    const struct dump *facts = dump->facts;
    regmatch_t parts[4];
    if (facts->program_start != 0 && regexec(name, facts->title, COUNT_OF(parts), parts, 0) == 0 &&
        strcmp(facts->text_format, parts[3].rm_so >= 0 ? "jemalloc" : "gperftools") == 0) {
        dump->process =
            temp_format("%.*s %" PRIx64, (int)parts[1].rm_eo, facts->title, facts->program_start);
        dump->number = strtoull(facts->title + parts[2].rm_so, NULL, 10);
    }
}

/* Returns the dumps in text, sorted by process and number. */
static numbered_vector list_dumps(struct dump *given, size_t count) {
    numbered_vector dumps = {0};
    for (size_t i = 0; i < count; i++) {
        if (given[i].text_format) {
            VECTOR_PUSH(dumps, {&given[i], i, EMPTY_STRING, 0});
        }
    }
    if (dumps.count < 2) {
        return dumps;
    }
    regex_t name;
    if (regcomp(&name, NUMBERED_NAME, REG_EXTENDED) != 0) {
        memory_exhausted();
    }
    FOR_EACH (dump, dumps) {
        read_name(dump, &name);
    }
    regfree(&name);
    VECTOR_SORT(dumps, by_process_and_number);
    return dumps;
}

size_t text_series_keep_latest(struct dump *given, size_t count) {
    numbered_vector dumps = list_dumps(given, count);
    for (size_t i = 0; i + 1 < dumps.count; i++) {
        if (*dumps.items[i].process &&
            strcmp(dumps.items[i].process, dumps.items[i + 1].process) == 0) {
            dump_free(dumps.items[i].facts);
            dumps.items[i].facts->title = NULL;
        }
    }
    free(dumps.items);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (given[i].title) {
            given[kept++] = given[i];
        }
    }
    return kept;
}

static bool follows(const struct numbered *later, const struct numbered *earlier) {
    if (strcmp(later->process, earlier->process) != 0) {
        return FAIL("%s and %s are of different processes. Give the dumps of one.",
                    earlier->facts->title, later->facts->title);
    }
    return later->facts->time >= earlier->facts->time ||
           FAIL("%s is older than %s, which was written before it. " KEEP_DATES,
                later->facts->title, earlier->facts->title);
}

static int by_date_and_number(const void *one, const void *other) {
    const struct numbered *first = one;
    const struct numbered *second = other;
    int order = COMPARE(first->facts->time, second->facts->time);
    order = order ? order : COMPARE(first->number, second->number);
    return order ? order : COMPARE(first->position, second->position);
}

/* Dumps that follow each other closely may have one date, since a file system's clock ticks only
 * once in some milliseconds, and an archive's once a second. */
static bool separate_dates(numbered_vector *dumps) {
    VECTOR_SORT(*dumps, by_date_and_number);
    const struct dump *first = dumps->items[0].facts;
    const struct dump *last = dumps->items[dumps->count - 1].facts;
    if (first->time == last->time && strcmp(first->title, last->title) != 0) {
        return FAIL("%s and %s have the same date. " KEEP_DATES, first->title, last->title);
    }
    for (size_t i = 1; i < dumps->count; i++) {
        const struct dump *earlier = dumps->items[i - 1].facts;
        struct dump *later = dumps->items[i].facts;
        if (later->time <= earlier->time) {
            later->time = earlier->time + (strcmp(later->title, earlier->title) != 0);
        }
    }
    error_warn("these dumps have no clock, so times and paces go by the dates of the files");
    return true;
}

bool text_series_check(struct dump *given, size_t count) {
    numbered_vector dumps = list_dumps(given, count);
    bool valid = true;
    for (size_t i = 1; valid && i < dumps.count; i++) {
        valid = !*dumps.items[i - 1].process || follows(&dumps.items[i], &dumps.items[i - 1]);
    }
    valid = valid && (dumps.count < 2 || separate_dates(&dumps));
    free(dumps.items);
    return valid;
}

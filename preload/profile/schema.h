/* The vocabulary of a heapprof profile: its sample types, labels and comments. The library writes
 * by these tables and the command reads by them. docs/profile.md says what each name means.
 * Safe anywhere. */
#ifndef HEAPPROF_PROFILE_SCHEMA_H
#define HEAPPROF_PROFILE_SCHEMA_H

#include "base/resident.h"
#include "ledger/format.h"
#include "profile/sink.h"

#include <string.h>

enum sample_type {
    SAMPLE_ALLOC_OBJECTS,
    SAMPLE_ALLOC_SPACE,
    SAMPLE_INUSE_OBJECTS,
    SAMPLE_INUSE_SPACE,
    SAMPLE_PEAK_SPACE,
    SAMPLE_TEMP_OBJECTS,
    SAMPLE_TEMP_SPACE,
    SAMPLE_BORN_SPACE,
    SAMPLE_TYPE_COUNT,
};

/* These two follow the others in a profile that a scan has made. */
#define SAMPLE_UNREACHABLE_OBJECTS "unreachable_objects"
#define SAMPLE_UNREACHABLE_SPACE "unreachable_space"

/* This comes last, in a profile of a process that has mapped memory or started a thread. */
#define SAMPLE_MAPPED_SPACE "mapped_space"

/* Scrapers get only the first four, which are those of Go's heap profiles. */
#define SAMPLE_TYPES_SCRAPED (SAMPLE_INUSE_SPACE + 1)

enum label_kind { LABEL_SIZE_CLASS, LABEL_RATE, LABEL_BORN, LABEL_COUNT };

/* A row of the heap has this label, with the name of the thread that allocated as the text. */
#define LABEL_THREAD "thread"

/* A row that is not of the heap has this label, with the name of its site's kind as the text. */
#define LABEL_KIND "kind"
extern const char *const SITE_KIND_NAMES[SITE_KINDS];

/* The first two make the history. From the moment with the note's index on, the row held `value`
 * bytes more than before. */
enum note_kind {
    NOTE_STILL_LIVE,   /* in blocks that were still live at the dump */
    NOTE_SINCE_FREED,  /* in blocks that had been freed by then */
    NOTE_HISTORY_LOST, /* the row's history is not whole */
    NOTE_SIZE_RISES,   /* `value` samples were larger than the one before, and `index` smaller */
    /* The next three come from a scan. */
    NOTE_INDIRECT,  /* `value` of the unreachable bytes, in `index` blocks, are held by lost ones */
    NOTE_HELD,      /* `value` bytes are reachable through the root with this index */
    NOTE_BY_WAY_OF, /* the blocks of the last note are held by those of the row number `value` */
    NOTE_PIECES,    /* the row's mapped bytes are in `value` mappings or threads */
    NOTE_RESIDENT,  /* from `memory`: the row answers for `value` bytes in the way numbered `index`
                     */
};

/* In a file, a note is two numbers: index << NOTE_KIND_BITS | kind, and the value. */
#define NOTE_KIND_BITS 4

extern const struct value_type SAMPLE_TYPES[SAMPLE_TYPE_COUNT];
extern const struct value_type LABELS[LABEL_COUNT];
extern const struct value_type MAPPED_TYPE, PERIOD_TYPE;

static inline const char *sample_type_name(enum sample_type type) {
    return SAMPLE_TYPES[type].type;
}

static inline bool sample_type_is(const char *name, enum sample_type type) {
    return strcmp(name, sample_type_name(type)) == 0;
}

/* The system name of a Python function is its name after the first of these. That of generated code
 * which a perf map has named begins with the second. Neither has a mapping. */
#define PYTHON_NAME_PREFIX "py::"
#define GENERATED_NAME_PREFIX "jit::"
/* Other generated code has this name. */
#define GENERATED_CODE "[generated code]"
/* In a profile of time, these stand for the kernel, and for time that no sample stands for. */
#define KERNEL_FRAME "[kernel]"
#define UNSAMPLED_FRAME "[unsampled]"

/* A fact is a comment of the form "#key=value". pprof does not print those. */
#define FACT_VERSION "heapprof_version"
#define FACT_PID "pid"
#define FACT_COMMAND "command"
#define FACT_STARTED "started_ns"
#define FACT_UPTIME "uptime_ms"
#define FACT_LAST_SAMPLE "last_sample_ms"
#define FACT_REASON "reason"
extern const char *const RESIDENT_FACTS[RESIDENT_FIGURES];
#define FACT_RESIDENT_TIME "resident_ms"
#define FACT_RESIDENT_HISTORY "resident_history"
#define FACT_PROFILER_BYTES "profiler_bytes"
#define FACT_UNNAMED_MODULES "unnamed_modules"
/* A process whose Python could be read has these: its version, and "frames" or "objects". */
#define FACT_PYTHON "python"
#define FACT_PYTHON_MODE "python_mode"
/* A process that was attached to has these. They are those of struct attachment_figures. */
#define FACT_EARLIER_HEAP "earlier_heap_bytes"
#define FACT_EARLIER_ANONYMOUS "earlier_anonymous_bytes"
#define FACT_HEAP_GROWTH "heap_growth_bytes"
#define FACT_MAPPED_GROWTH "mapped_growth_bytes"
/* A scan gives these. The totals are those of the whole heap, sampled or not. */
#define FACT_SCAN "scan"
#define FACT_UNREACHABLE_BYTES "unreachable_bytes"
#define FACT_UNREACHABLE_OBJECTS "unreachable_objects"
#define FACT_HEAP_BYTES "heap_bytes"
#define FACT_HEAP_OBJECTS "heap_objects"
#define FACT_ALLOCATOR "allocator"
#define FACT_PAUSE "pause_ms"
#define FACT_ROOT_PREFIX "root_"
/* These are the values of FACT_SCAN. */
#define SCAN_COMPLETE "complete"
#define SCAN_AT_LEAST "at_least"
#define SCAN_UNKNOWN "unknown"
#define FACT_LOSS_PREFIX "lost_"
/* Only the command gives this, to what it reads from another profiler's text. */
#define FACT_CONVERTED_FROM "converted_from"

/* A comment that begins with this is a warning, which pprof prints above every report. */
#define WARNING_PREFIX "heapprof: "

/* pprof prints this above its reports too. It would look for lines itself only in a file whose
 * names it may also replace, and go tool pprof does not check that file's build id. */
#define HINT_AT_LINES "For source lines, as in -list, first run: heapprof symbolize FILE"

enum dump_reason {
    DUMP_SIGNAL,
    DUMP_API,
    DUMP_EXIT,
    DUMP_GROWTH,
    DUMP_INTERVAL,
    /* Only the command gives these. */
    DUMP_COMMAND,
    DUMP_HTTP,
    DUMP_KILLED,
    DUMP_SCAN,
    DUMP_REASON_COUNT,
};

extern const char *const DUMP_REASONS[DUMP_REASON_COUNT];

extern const struct loss_kind {
    const char *name;
    const char *meaning; /* follows the count in a warning */
} LOSS_KINDS[LEDGER_LOSS_KINDS];

#endif

#include "profile/comments.h"

#include "base/text.h"
#include "base/version.h"
#include "ledger/bins.h"
#include "ledger/python_state.h"

#define LONGEST_COMMENT 512

static void PRINTF_LIKE(2, 3) add(struct profile_sink *sink, const char *format, ...) {
    char text[LONGEST_COMMENT];
    char printable[TEXT_ESCAPED_CAPACITY(LONGEST_COMMENT)];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    text_escape(printable, sizeof printable, text);
    sink->add_comment(sink, printable);
}

static void add_attachment(struct profile_sink *sink, const struct attachment_figures *figures) {
    add(sink, "#" FACT_EARLIER_HEAP "=%lu", figures->earlier_heap);
    add(sink, "#" FACT_EARLIER_ANONYMOUS "=%lu", figures->earlier_anonymous);
    add(sink, "#" FACT_HEAP_GROWTH "=%lu", figures->heap_growth);
    add(sink, "#" FACT_MAPPED_GROWTH "=%lu", figures->mapped_growth);
}

static void add_python(struct profile_sink *sink, const struct reader_summary *summary) {
    char trouble[PYTHON_TROUBLE_CAPACITY];
    unsigned version = summary->python_version;
    if (python_describe_trouble(summary->python_state, version, trouble)) {
        add(sink, WARNING_PREFIX "%s", trouble);
    } else if (summary->python_state != PYTHON_ABSENT) {
        add(sink, "#" FACT_PYTHON "=%u.%u", version >> 8, version & 0xff);
        add(sink, "#" FACT_PYTHON_MODE "=%s",
            summary->python_state == PYTHON_WITH_OBJECTS ? "objects" : "frames");
    }
}

void comments_add(struct profile_sink *sink, const struct reader_summary *summary,
                  const struct profile_facts *facts, uint32_t unnamed_modules) {
    add(sink, "#" FACT_VERSION "=%s", HEAPPROF_VERSION);
    add(sink, "#" FACT_PID "=%u", summary->identity.pid);
    add(sink, "#" FACT_COMMAND "=%s", summary->identity.command);
    add(sink, "#" FACT_STARTED "=%lu", summary->identity.started);
    add(sink, "#" FACT_UPTIME "=%lu", facts->uptime / CLOCK_MILLISECOND);
    add(sink, "#" FACT_LAST_SAMPLE "=%lu",
        bin_time(summary->identity.clock_origin, summary->latest_sample));
    add(sink, "#" FACT_REASON "=%s", DUMP_REASONS[facts->reason]);
    add(sink, "#" FACT_PROFILER_BYTES "=%lu", facts->own_bytes);
    add(sink, "#" FACT_UNNAMED_MODULES "=%u", unnamed_modules);
    if (summary->is_attached) {
        add_attachment(sink, &summary->attachment);
    }
    add_python(sink, summary);
    for (size_t kind = 0; kind < LEDGER_LOSS_KINDS; kind++) {
        add(sink, "#" FACT_LOSS_PREFIX "%s=%lu", LOSS_KINDS[kind].name, summary->losses[kind]);
        if (summary->losses[kind] > 0) {
            add(sink, WARNING_PREFIX "%lu %s", summary->losses[kind], LOSS_KINDS[kind].meaning);
        }
    }
    if (unnamed_modules > 0) {
        add(sink,
            WARNING_PREFIX "%u modules show offsets instead of names: "
                           "their files were gone, changed or unreadable",
            unnamed_modules);
    }
    sink->add_comment(sink, HINT_AT_LINES);
    for (size_t i = 0; i < COUNT_OF(facts->warnings); i++) {
        if (facts->warnings[i]) {
            add(sink, WARNING_PREFIX "%s", facts->warnings[i]);
        }
    }
}

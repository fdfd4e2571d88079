#include "render/resident_text.h"

#include "support/format.h"

#include <inttypes.h>
#include <math.h>

/* Mappings and stacks that are less than this share of the gap are not worth a mention. */
#define NOTEWORTHY 0.1

static const char *figure_of(const struct resident_gap *gap, enum resident_figure figure) {
    return format_bytes((double)gap->reading.bytes[figure]);
}

static const char *subject_of(const struct resident_gap *gap) {
    return temp_format("%s %s",
                       gap->is_one_of_many && gap->pid > 0
                           ? temp_format("Process %" PRId64, gap->pid)
                           : "The process",
                       gap->has_ended ? "had" : "has");
}

static const char *describe_held(const struct resident_gap *gap) {
    const char *resident = temp_format("%s resident", figure_of(gap, RESIDENT_TOTAL));
    return gap->reading.bytes[RESIDENT_SWAP] > 0
               ? temp_format("%s and %s in swap", resident, figure_of(gap, RESIDENT_SWAP))
               : resident;
}

static bool has_much_mapped(const struct resident_gap *gap) {
    return gap->mapped_bytes >= NOTEWORTHY * gap->bytes;
}

static const char *describe_part(const struct resident_gap *gap) {
    static const char *const words[RESIDENT_FIGURES] = {[RESIDENT_ANONYMOUS] = "anonymous memory",
                                                        [RESIDENT_FILE] = "pages of mapped files",
                                                        [RESIDENT_SHARED] = "shared memory"};
    if (gap->part == RESIDENT_TOTAL) {
        return "";
    }
    double swapped =
        gap->part == RESIDENT_ANONYMOUS ? (double)gap->reading.bytes[RESIDENT_SWAP] : 0;
    return temp_format(" The kernel counts %s as %s%s.",
                       format_bytes((double)gap->reading.bytes[gap->part] + swapped),
                       words[gap->part],
                       gap->part != RESIDENT_ANONYMOUS ? ""
                       : has_much_mapped(gap)          ? ", which may be those or free heap"
                                              : ", such as free heap that the allocator keeps");
}

static const char *describe_trend(const struct resident_gap *gap) {
    const char *time = format_duration(gap->trend_seconds);
    const char *change = format_bytes(fabs(gap->trend_bytes));
    switch (gap->trend) {
    case TREND_LEVEL:
        return temp_format(" The total was level for the last %s.", time);
    case TREND_GROWING:
        return temp_format(" The total %s growing, by %s in the last %s.",
                           gap->has_ended ? "was" : "is", change, time);
    case TREND_CHANGED:
        return temp_format(" The total is %s %s than %s before.", change,
                           gap->trend_bytes < 0 ? "less" : "more", time);
    default:
        return " The profile cannot tell whether the total is growing.";
    }
}

static const char *next_step(const struct resident_gap *gap, const char *purpose) {
    if (gap->account_file) {
        return temp_format("heapprof memory %s %s.", gap->account_file, purpose);
    }
    return gap->has_ended || gap->pid <= 0
               ? temp_format("While the program runs, heapprof memory PID %s.", purpose)
               : temp_format("heapprof memory %" PRId64 " %s.", gap->pid, purpose);
}

const char *resident_text_describe(const struct resident_gap *gap) {
    if (gap->direction == GAP_NONE) {
        return NULL;
    }
    if (gap->direction == GAP_LESS_RESIDENT) {
        return temp_format("%s %s in live heap blocks, but only %s: most of the heap is allocated "
                           "and not resident. %s",
                           subject_of(gap), format_bytes(gap->live_bytes), describe_held(gap),
                           next_step(gap, "shows what is"));
    }
    const char *mapped =
        !has_much_mapped(gap)
            ? ""
            : temp_format(", and %s of mappings and stacks that need not be resident",
                          format_bytes(gap->mapped_bytes));
    const char *earlier = gap->earlier_bytes > 0 ? temp_format(" and %s from before the attachment",
                                                               format_bytes(gap->earlier_bytes))
                                                 : "";
    return temp_format("%s %s, but only %s in live heap blocks%s%s.%s%s %s", subject_of(gap),
                       describe_held(gap), format_bytes(gap->live_bytes), earlier, mapped,
                       describe_part(gap), describe_trend(gap),
                       next_step(gap, "shows where the rest is"));
}

#include "render/cells.h"

#include "support/format.h"

struct cell cells_value(double value, const char *unit) {
    return (struct cell){format_value(value, unit), value, STYLE_PLAIN};
}

struct cell cells_share(double part, double whole) {
    return (struct cell){format_share(part, whole), whole != 0 ? part / whole : 0, STYLE_PLAIN};
}

struct cell cells_interval(const struct estimate *estimate, const char *unit) {
    struct interval interval = estimate_interval(estimate, ESTIMATE_Z_95);
    const char *text = estimate_is_exact(estimate)
                           ? EMPTY_STRING
                           : temp_format("%s to %s", format_value(interval.low, unit),
                                         format_value(interval.high, unit));
    return (struct cell){text, (double)estimate->value, STYLE_FAINT};
}

struct cell cells_frame(const struct frame *where) {
    return (struct cell){grouping_title(where), 0, STYLE_PLAIN};
}

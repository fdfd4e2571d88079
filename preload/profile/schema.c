#include "profile/schema.h"

const struct value_type SAMPLE_TYPES[SAMPLE_TYPE_COUNT] = {
    [SAMPLE_ALLOC_OBJECTS] = {"alloc_objects", "count"},
    [SAMPLE_ALLOC_SPACE] = {"alloc_space", "bytes"},
    [SAMPLE_INUSE_OBJECTS] = {"inuse_objects", "count"},
    [SAMPLE_INUSE_SPACE] = {"inuse_space", "bytes"},
    [SAMPLE_PEAK_SPACE] = {"peak_space", "bytes"},
    [SAMPLE_TEMP_OBJECTS] = {"temp_objects", "count"},
    [SAMPLE_TEMP_SPACE] = {"temp_space", "bytes"},
    [SAMPLE_BORN_SPACE] = {"born_space", "bytes"},
};

const struct value_type LABELS[LABEL_COUNT] = {
    [LABEL_SIZE_CLASS] = {"bytes", "bytes"},
    [LABEL_RATE] = {"rate", "bytes"},
    [LABEL_BORN] = {"born", "milliseconds"},
};

const char *const SITE_KIND_NAMES[SITE_KINDS] = {[SITE_MAPPING] = "mapping",
                                                 [SITE_THREAD_STACK] = "thread",
                                                 [SITE_RESERVATION] = "reservation",
                                                 [SITE_ARENA] = "arena"};

const char *const RESIDENT_FACTS[RESIDENT_FIGURES] = {
    [RESIDENT_TOTAL] = "resident_bytes",     [RESIDENT_ANONYMOUS] = "resident_anonymous_bytes",
    [RESIDENT_FILE] = "resident_file_bytes", [RESIDENT_SHARED] = "resident_shared_bytes",
    [RESIDENT_SWAP] = "swap_bytes",          [RESIDENT_PEAK] = "resident_peak_bytes",
};

const struct value_type MAPPED_TYPE = {SAMPLE_MAPPED_SPACE, "bytes"};
const struct value_type PERIOD_TYPE = {"space", "bytes"};

const char *const DUMP_REASONS[DUMP_REASON_COUNT] = {
    [DUMP_SIGNAL] = "signal", [DUMP_API] = "api",           [DUMP_EXIT] = "exit",
    [DUMP_GROWTH] = "growth", [DUMP_INTERVAL] = "interval", [DUMP_COMMAND] = "command",
    [DUMP_HTTP] = "http",     [DUMP_KILLED] = "killed",     [DUMP_SCAN] = "scan",
};

#define OUT_OF_MEMORY "the profiler ran out of memory; raise HEAPPROF_MAX_MEMORY or HEAPPROF_RATE"

const struct loss_kind LOSS_KINDS[LEDGER_LOSS_KINDS] = {
    [LEDGER_LOST_SAMPLES] = {"samples", "samples are missing: the profiler got no memory"},
    [LEDGER_LOST_STACKS] = {"stacks",
                            "samples are under [overflow], without their stacks: " OUT_OF_MEMORY},
    [LEDGER_LOST_BLOCKS] = {"blocks",
                            "samples count as allocated but never as live: " OUT_OF_MEMORY},
    [LEDGER_LOST_FREES] = {"frees", "sampled blocks were freed by code that bypasses the profiler, "
                                    "so others may wrongly show as live"},
    [LEDGER_LOST_DUMPS] = {"dumps", "earlier dumps could not be written"},
    [LEDGER_LOST_HISTORIES] =
        {"histories", "stacks have no history, so their growth is unknown: " OUT_OF_MEMORY},
    [LEDGER_LOST_MAPPINGS] =
        {"mappings",
         "calls that changed mappings or threads were not recorded, so mapped_space may be wrong"},
};

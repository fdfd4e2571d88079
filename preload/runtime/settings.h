/* The HEAPPROF_* variables, as docs/settings.md describes them. Safe inside malloc. */
#ifndef HEAPPROF_RUNTIME_SETTINGS_H
#define HEAPPROF_RUNTIME_SETTINGS_H

#include "base/compiler.h"
#include "base/log.h"
#include "base/python_mode.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct settings {
    uint32_t rate;
    int signal; /* 0 for none */
    bool at_exit;
    bool gauges;
    bool watches_resident; /* samples may read /proc */
    uint64_t growth;       /* bytes; 0 for off */
    uint64_t interval;     /* nanoseconds; 0 for off */
    uint32_t keep;         /* up to OUTPUT_MOST_KEPT, or DUMP_FILES_KEEP_ALL */
    uint32_t depth;
    enum python_mode python;
    uint64_t max_memory;
    bool seeded;
    uint64_t seed;
    enum log_level log;
    char run[256];                  /* how to reach `heapprof run`, or empty */
    char state_directory[PATH_MAX]; /* absolute, or empty for none */
    char out[PATH_MAX];             /* the absolute path of the file that holds the latest dump */
};

/* This is written once, at start-up. */
extern HIDDEN struct settings settings;

/* Reads the settings. It also starts the log, and reports bad values there. */
void settings_read(char *const *environment);

#endif

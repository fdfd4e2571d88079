#include "target/stat_file.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/temp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These are the numbers that proc(5) gives the fields. */
enum { PARENT = 4, USER = 14, KERNEL, CHILDREN_USER, CHILDREN_KERNEL, START = 22, FIELDS };

uint64_t stat_file_tick(void) {
    return CLOCK_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool stat_file_read(struct stat_file *file, pid_t pid, pid_t thread) {
    char text[1024];
    const char *path = thread ? temp_format("/proc/%d/task/%d/stat", pid, thread)
                              : temp_format("/proc/%d/stat", pid);
    /* A name may have any characters, parentheses too. */
    char *name = system_read_text(path, text, sizeof text) > 0 ? strchr(text, '(') : NULL;
    char *next = name ? strrchr(name, ')') : NULL;
    if (!next || strlen(next) < sizeof ") R") {
        return false;
    }
    *next = '\0';
    next += strlen(") R");
    uint64_t tick = stat_file_tick();
    uint64_t times[FIELDS] = {0};
    for (int field = PARENT; field < FIELDS; field++) {
        times[field] = strtoull(next, &next, 10) * tick;
    }
    *file = (struct stat_file){"",
                               {times[USER], times[KERNEL]},
                               {times[CHILDREN_USER], times[CHILDREN_KERNEL]},
                               clock_read(CLOCK_BOOTTIME) - times[START]};
    snprintf(file->name, sizeof file->name, "%s", name + 1);
    return true;
}

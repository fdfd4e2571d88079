#include "dump/bypass.h"

#include "base/log.h"
#include "base/text.h"
#include "bind/allocators.h"
#include "bind/exports.h"

#include <sys/auxv.h>

#define LOSS "malloc's blocks are missing from the profile because "

_Atomic bool bypass_is_ruled_out;

void bypass_start(void) {
    if (!exports_find_ahead("malloc").address) {
        bypass_rule_out();
    }
}

static void explain_program(enum allocator allocator, char *text) {
    const char *path = (const char *)getauxval(AT_EXECFN);
    const char *program = path ? text_base_name(path) : "the program";
    if (allocator == ALLOCATOR_SANITIZER) {
        text_format(text, BYPASS_TEXT_CAPACITY,
                    LOSS "%.100s has a sanitizer's malloc linked into it. "
                         "Profile a build without -fsanitize.",
                    program);
    } else if (allocator != ALLOCATOR_UNKNOWN && allocator != ALLOCATOR_GLIBC) {
        text_format(text, BYPASS_TEXT_CAPACITY,
                    LOSS "%.100s has %s linked into it, and no preloaded library can come before "
                         "that. Link it to %s's shared library instead.",
                    program, allocators_name(allocator), allocators_name(allocator));
    } else {
        text_format(
            text, BYPASS_TEXT_CAPACITY,
            LOSS
            "%.100s defines its own malloc or has one linked into it, and no "
            "preloaded library can come before that. Build it with the system's malloc or a shared allocator, and without "
            "sanitizers, or report its blocks with heapprof_track.",
            program);
    }
}

const char *bypass_report(char text[BYPASS_TEXT_CAPACITY]) {
    const struct image *owner = bypass_is_suspected() ? exports_find_ahead("malloc").image : NULL;
    if (!owner) {
        return NULL;
    }
    if (*owner->name) {
        text_format(text, BYPASS_TEXT_CAPACITY,
                    LOSS "%.200s comes before libheapprof.so and takes the calls. "
                         "Put libheapprof.so first in LD_PRELOAD.",
                    text_base_name(owner->name));
    } else {
        explain_program(allocators_identify(owner), text);
    }
    log_line(LOG_ERROR, "%s", text);
    return text;
}

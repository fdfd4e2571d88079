#include "support/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "support/printable.h"
#include "support/tty.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DELAY (300 * CLOCK_MILLISECOND)
#define REFRESH (100 * CLOCK_MILLISECOND)

static uint64_t next_time;
static bool showing;

void progress_show(const char *doing, const char *subject, size_t done, size_t total) {
    uint64_t now = clock_monotonic();
    if (next_time == 0) {
        next_time = tty_takes_escapes(STDERR_FILENO) ? now + FIRST_DELAY : UINT64_MAX;
    }
    if (now < next_time) {
        return;
    }
    next_time = now + REFRESH;
    char name[40];
    printable_escape(name, sizeof name, text_base_name(subject));
    fprintf(stderr, "\r\033[K%s %s", doing, name);
    if (total > 0) {
        fprintf(stderr, ": %zu%%", 100 * done / total);
    }
    showing = true;
}

void progress_silence(void) {
    next_time = UINT64_MAX;
}

void progress_clear(void) {
    if (showing) {
        fputs("\r\033[K", stderr);
        showing = false;
    }
}

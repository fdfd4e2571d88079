#include "base/log.h"

#include "base/system.h"
#include "base/text.h"

#include <unistd.h>

static enum log_level threshold = LOG_QUIET;
static dev_t stderr_device;
static ino_t stderr_inode;

void log_start(enum log_level level) {
    struct stat status;
    if (level == LOG_QUIET || system_stat_descriptor(STDERR_FILENO, &status) < 0) {
        return;
    }
    stderr_device = status.st_dev;
    stderr_inode = status.st_ino;
    if (level == LOG_AUTO) {
        bool terminal = S_ISCHR(status.st_mode) && system_is_terminal(STDERR_FILENO);
        level = terminal ? LOG_INFO : LOG_ERROR;
    }
    threshold = level;
}

static bool stderr_is_unchanged(void) {
    struct stat status;
    return system_stat_descriptor(STDERR_FILENO, &status) == 0 && status.st_dev == stderr_device &&
           status.st_ino == stderr_inode;
}

void log_line(enum log_level level, const char *format, ...) {
    if (level > threshold || !stderr_is_unchanged() || system_would_block(STDERR_FILENO)) {
        return;
    }
    char message[700];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[800] = "heapprof: ";
    size_t length = sizeof "heapprof: " - 1;
    length += text_escape(line + length, sizeof line - length, message);
    line[length++] = '\n';
    system_write(STDERR_FILENO, line, length);
}

#include "target/status_file.h"

#include "base/system.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

bool status_file_read(struct status_file *file, pid_t pid) {
    char path[32] = "/proc/self/status";
    if (pid != 0) {
        text_format(path, sizeof path, "/proc/%d/status", pid);
    }
    file->text[0] = '\0';
    return system_read_text(path, file->text, sizeof file->text) > 0;
}

const char *status_file_field(const struct status_file *file, const char *name) {
    size_t length = strlen(name);
    for (const char *line = file->text; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        if (strncmp(line, name, length) == 0 && line[length] == ':') {
            return line + length + 1 + strspn(line + length + 1, " \t");
        }
    }
    return "";
}

uint64_t status_file_number(const struct status_file *file, const char *name) {
    uint64_t last = 0;
    const char *next = status_file_field(file, name);
    for (uint64_t number; text_read_decimal(&next, &number); next += strspn(next, " \t")) {
        last = number;
    }
    return last;
}

bool status_file_read_live(struct status_file *file, pid_t thread) {
    return status_file_read(file, thread) && !strchr("ZX", *status_file_field(file, "State"));
}

bool status_file_has_ended(const struct status_file *file) {
    return *status_file_field(file, "State") == 'Z' && status_file_number(file, "Threads") <= 1;
}

uint64_t status_file_number_in(const char *path, const char *label, uint64_t otherwise) {
    char text[8192];
    const char *found = system_read_text(path, text, sizeof text) > 0 ? strstr(text, label) : NULL;
    if (!found) {
        return otherwise;
    }
    char *end;
    uint64_t number = strtoull(found + strlen(label), &end, 10);
    return end == found + strlen(label) ? otherwise : number;
}

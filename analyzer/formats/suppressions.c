#include "formats/suppressions.h"

#include "base/text.h"
#include "formats/text_file.h"
#include "support/error.h"
#include "support/temp.h"

#include <string.h>

bool suppressions_parse(struct suppressions *suppressions, byte_vector *bytes) {
    struct text_file file;
    if (!text_file_open(&file, bytes)) {
        return false;
    }
    for (char *line; (line = text_file_next_line(&file));) {
        line = text_file_trim(line);
        if (!*line || *line == '#') {
            continue;
        }
        const char *whole = temp_copy(line);
        char *pattern = line;
        char *kind = strsep(&pattern, ":");
        if (!pattern || !text_same_word(text_file_trim(kind), "leak") ||
            !*(pattern = text_file_trim(pattern))) {
            return FAIL("line %zu is not of the form leak:PATTERN: '%.60s'", file.line_number,
                        whole);
        }
        VECTOR_PUSH(suppressions->patterns, string_pool_add(&suppressions->strings, pattern));
    }
    return true;
}

bool suppressions_read(struct suppressions *suppressions, const char *path) {
    byte_vector bytes = {0};
    bool valid = file_read(path, &bytes) && suppressions_parse(suppressions, &bytes);
    free(bytes.items);
    return valid || FAIL_IN(file_title(path));
}

void suppressions_free(struct suppressions *suppressions) {
    free(suppressions->patterns.items);
    string_pool_free(&suppressions->strings);
}

static bool matches(const char *pattern, const char *text) {
    bool at_start = *pattern == '^';
    for (pattern += at_start;; pattern++, at_start = false) {
        size_t length = strcspn(pattern, "*$");
        size_t rest = strlen(text);
        if (pattern[length] == '$') {
            return (at_start ? rest == length : rest >= length) &&
                   memcmp(text + rest - length, pattern, length) == 0;
        }
        const char *found = memmem(text, rest, pattern, length);
        if (!found || (at_start && found != text)) {
            return false;
        }
        text = found + length;
        if (!*(pattern += length)) {
            return true;
        }
    }
}

bool suppressions_match(const struct suppressions *suppressions, const char *text) {
    FOR_EACH (pattern, suppressions->patterns) {
        if (*text && matches(*pattern, text)) {
            return true;
        }
    }
    return false;
}

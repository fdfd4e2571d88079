#include "formats/text_file.h"

#include "base/text.h"
#include "support/error.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static bool is_utf16(const byte_vector *bytes) {
    return bytes->count >= 2 &&
           (memcmp(bytes->items, "\xff\xfe", 2) == 0 || memcmp(bytes->items, "\xfe\xff", 2) == 0);
}

bool text_file_looks_like_one(const byte_vector *bytes) {
    for (size_t i = 0; !is_utf16(bytes) && i < bytes->count && i < 4096; i++) {
        if (bytes->items[i] < '\t') {
            return false;
        }
    }
    return true;
}

static bool convert_from_utf16(byte_vector *bytes) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1) {
        return FAIL("is UTF-16, which this system cannot convert: save it as UTF-8");
    }
    byte_vector output = {0};
    VECTOR_RESERVE(output, 2 * bytes->count);
    char *from = (char *)bytes->items;
    char *to = (char *)output.items;
    size_t room = output.capacity;
    bool whole = iconv(converter, &from, &bytes->count, &to, &room) != (size_t)-1;
    iconv_close(converter);
    output.count = output.capacity - room;
    free(bytes->items);
    *bytes = output;
    return whole || FAIL("damaged or truncated UTF-16 text");
}

bool text_file_open(struct text_file *file, byte_vector *bytes) {
    if (is_utf16(bytes) && !convert_from_utf16(bytes)) {
        return false;
    }
    VECTOR_PUSH(*bytes, '\0');
    *file = (struct text_file){.next = (char *)bytes->items};
    return strlen(file->next) == bytes->count - 1 || FAIL("not a text file: it has a zero byte");
}

char *text_file_next_line(struct text_file *file) {
    char *line = file->next;
    if (!*line) {
        return NULL;
    }
    char *end = line + strcspn(line, "\r\n");
    file->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    file->line_number++;
    /* A byte order mark is skipped on any line, since files get concatenated. */
    return strncmp(line, UTF8_MARK, 3) == 0 ? line + 3 : line;
}

static size_t space_at(const char *text) {
    return *text == ' ' || *text == '\t' ? 1 : strncmp(text, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

static size_t spaces_at(const char *text) {
    size_t length = 0;
    while (space_at(text + length)) {
        length += space_at(text + length);
    }
    return length;
}

const char *text_file_peek(const struct text_file *file) {
    const char *text = file->next;
    while (text_file_take(&text, UTF8_MARK) || text_file_take(&text, "\r") ||
           text_file_take(&text, "\n")) {
    }
    return text + spaces_at(text);
}

bool text_file_take(const char **text, const char *word) {
    const char *start = *text + spaces_at(*text);
    bool found = strncmp(start, word, strlen(word)) == 0;
    *text = found ? start + strlen(word) : *text;
    return found;
}

bool text_file_take_decimal(const char **text, uint64_t *number) {
    *text += spaces_at(*text);
    return text_read_decimal(text, number);
}

bool text_file_take_hex(const char **text, uint64_t *number) {
    *text += spaces_at(*text);
    if (!isxdigit((unsigned char)**text)) {
        return false;
    }
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 16);
    *text = end;
    return errno == 0;
}

char *text_file_trim(char *text) {
    text += spaces_at(text);
    char *end = text;
    for (char *next = text; *next;) {
        size_t space = space_at(next);
        next += space ? space : 1;
        end = space ? end : next;
    }
    *end = '\0';
    return text;
}

#include "base/text.h"

#include <string.h>

static const char DIGITS[] = "0123456789abcdef";

struct output {
    char *next;
    char *last; /* kept for the terminator */
    bool cut;
};

static void put_character(struct output *output, char character) {
    if (output->next < output->last) {
        *output->next++ = character;
    } else {
        output->cut = true;
    }
}

static void put_string(struct output *output, const char *string, uint64_t limit) {
    for (; limit > 0 && *string; limit--) {
        put_character(output, *string++);
    }
}

static void put_number(struct output *output, uint64_t value, unsigned base, uint64_t width) {
    char digits[20];
    size_t count = 0;
    do {
        digits[count++] = DIGITS[value % base];
        value /= base;
    } while (value > 0);
    for (; width > count; width--) {
        put_character(output, '0');
    }
    while (count > 0) {
        put_character(output, digits[--count]);
    }
}

static void put_signed(struct output *output, int64_t value, uint64_t width) {
    if (value < 0) {
        put_character(output, '-');
    }
    put_number(output, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, width);
}

bool text_format_list(char *buffer, size_t capacity, const char *format, va_list arguments) {
    struct output output = {buffer, buffer + capacity - 1, false};
    for (; *format; format++) {
        if (*format != '%') {
            put_character(&output, *format);
            continue;
        }
        format++;
        uint64_t width = 0;
        uint64_t precision = UINT64_MAX;
        text_read_decimal(&format, &width);
        if (*format == '.' && (format++, !text_read_decimal(&format, &precision))) {
            precision = (uint64_t)va_arg(arguments, int);
            format++;
        }
        bool wide = *format == 'l' || *format == 'z';
        format += wide;
        if (*format == 's') {
            put_string(&output, va_arg(arguments, const char *), precision);
        } else if (*format == 'd') {
            put_signed(&output, wide ? va_arg(arguments, long) : (long)va_arg(arguments, int),
                       width);
        } else if (*format == 'u' || *format == 'x') {
            uint64_t value =
                wide ? va_arg(arguments, unsigned long) : (uint64_t)va_arg(arguments, unsigned);
            put_number(&output, value, *format == 'u' ? 10 : 16, width);
        } else {
            put_character(&output, *format);
        }
    }
    buffer[output.next - buffer] = '\0';
    return !output.cut;
}

bool text_format(char *buffer, size_t capacity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool whole = text_format_list(buffer, capacity, format, arguments);
    va_end(arguments);
    return whole;
}

/* Returns the length of the printable UTF-8 character at `bytes`, or 0. */
static size_t printable_length(const unsigned char *bytes) {
    /* Shorter forms are overlong; 0x80 to 0x9f are control characters. */
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (bytes[0] < 0xc0) {
        return bytes[0] >= ' ' && bytes[0] < 0x7f;
    }
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0xffU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t text_escape(char *buffer, size_t capacity, const char *text) {
    size_t used = 0;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        size_t length = printable_length(next);
        if (used + (length ? length : 4) >= capacity) {
            break;
        }
        if (length == 0) {
            text_format(buffer + used, capacity - used, "\\x%02x", *next++);
            used += 4;
        }
        while (length-- > 0) {
            buffer[used++] = (char)*next++;
        }
    }
    buffer[used] = '\0';
    return used;
}

bool text_read_decimal(const char **text, uint64_t *value) {
    const char *next = *text;
    uint64_t result = 0;
    for (; *next >= '0' && *next <= '9'; next++) {
        if (__builtin_mul_overflow(result, 10, &result) ||
            __builtin_add_overflow(result, *next - '0', &result)) {
            return false;
        }
    }
    if (next == *text) {
        return false;
    }
    *text = next;
    *value = result;
    return true;
}

static int lower_case(char character) {
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

const char *text_after_prefix(const char *text, const char *prefix) {
    for (; *prefix; text++, prefix++) {
        if (lower_case(*text) != lower_case(*prefix)) {
            return NULL;
        }
    }
    return text;
}

bool text_same_word(const char *text, const char *word) {
    const char *rest = text_after_prefix(text, word);
    return rest && !*rest;
}

void text_hide_numbers(char *text) {
    char *end = text;
    for (bool was_digit = false; *text; text++) {
        bool is_digit = *text >= '0' && *text <= '9';
        if (!is_digit) {
            *end++ = *text;
        } else if (!was_digit) {
            *end++ = '#';
        }
        was_digit = is_digit;
    }
    *end = '\0';
}

const char *text_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int text_directory_length(const char *path) {
    return (int)(text_base_name(path) - path);
}

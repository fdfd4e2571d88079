#include "support/terminal.h"

#include "support/progress.h"
#include "support/temp.h"
#include "support/tty.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define USUAL_WIDTH 80
#define ELLIPSIS "..."

size_t terminal_width(void) {
    static size_t width;
    struct winsize size;
    if (width == 0) {
        width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 ? SIZE_MAX
                : size.ws_col > 0                            ? size.ws_col
                                                             : USUAL_WIDTH;
    }
    return width;
}

bool terminal_uses_colour(void) {
    static int answer = -1;
    if (answer < 0) {
        const char *refusal = getenv("NO_COLOR");
        answer = tty_takes_escapes(STDOUT_FILENO) && !(refusal && *refusal);
    }
    return answer;
}

/* Moves past one character, and returns its width. */
static size_t skip_character(const char **text) {
    wchar_t character;
    size_t length =
        (unsigned char)**text < 0x80 ? 0 : mbrtowc(&character, *text, 4, &(mbstate_t){0});
    if (length == 0 || length > 4) {
        ++*text;
        return 1;
    }
    *text += length;
    return wcwidth(character) < 0 ? 1 : (size_t)wcwidth(character);
}

size_t terminal_columns_of(const char *text) {
    size_t columns = 0;
    while (*text) {
        columns += skip_character(&text);
    }
    return columns;
}

/* Returns the end of the longest beginning of `text` that fits. */
static const char *end_of_fit(const char *text, size_t columns) {
    const char *next = text;
    for (size_t used = 0; *next && (used += skip_character(&next)) <= columns;) {
        text = next;
    }
    return text;
}

const char *terminal_fit(const char *text, size_t columns) {
    size_t whole = terminal_columns_of(text);
    if (whole <= columns) {
        return text;
    }
    if (columns <= strlen(ELLIPSIS)) {
        return temp_copy_bytes(text, (size_t)(end_of_fit(text, columns) - text));
    }
    size_t head = (columns - strlen(ELLIPSIS)) / 2;
    const char *tail = text;
    while (whole > columns - strlen(ELLIPSIS) - head) {
        whole -= skip_character(&tail);
    }
    return temp_format("%.*s" ELLIPSIS "%s", (int)(end_of_fit(text, head) - text), text, tail);
}

const char *terminal_next_line(const char **text, size_t columns) {
    const char *line = *text;
    /* The widest character must fit. */
    const char *end = end_of_fit(line, columns > 2 ? columns : 2);
    const char *space = *end ? memrchr(line, ' ', (size_t)(end - line) + 1) : NULL;
    end = space && space > line ? space : end;
    *text = end + strspn(end, " ");
    return *end ? temp_copy_bytes(line, (size_t)(end - line)) : line;
}

void terminal_print(enum style style, const char *text, size_t columns) {
    static const char *const codes[] = {[STYLE_HEADING] = "1",
                                        [STYLE_FAINT] = "2",
                                        [STYLE_BAD] = "31",
                                        [STYLE_DOUBTFUL] = "33",
                                        [STYLE_GOOD] = "32"};
    progress_clear();
    if (style != STYLE_PLAIN && terminal_uses_colour()) {
        printf("\033[%sm%s\033[0m", codes[style], terminal_fit(text, columns));
    } else {
        fputs(terminal_fit(text, columns), stdout);
    }
}

void terminal_indented(enum style style, size_t indent, const char *text) {
    size_t room = terminal_width() > indent ? terminal_width() - indent : 0;
    while (*text) {
        printf("%*s", (int)indent, "");
        terminal_print(style, terminal_next_line(&text, room), SIZE_MAX);
        putchar('\n');
    }
}

void terminal_paragraph(enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    terminal_indented(style, 0, temp_format_list(format, arguments));
    va_end(arguments);
}

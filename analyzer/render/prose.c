#include "render/prose.h"

#include "support/temp.h"

static void print_paragraph(void *context, enum style style, const char *text) {
    (void)context;
    if (*text) {
        terminal_indented(style, 0, text);
    } else {
        putchar('\n');
    }
}

static void print_table(void *context, struct table table) {
    (void)context;
    table_print(table);
}

const struct prose PROSE_ON_TERMINAL = {print_paragraph, print_table};

void prose_say(const struct prose *prose, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    prose->paragraph(prose->context, style, temp_format_list(format, arguments));
    va_end(arguments);
}

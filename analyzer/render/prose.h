/* Paragraphs and tables, for an answer that can go to a terminal or into a page. */
#ifndef HEAPPROF_RENDER_PROSE_H
#define HEAPPROF_RENDER_PROSE_H

#include "render/table.h"

struct prose {
    /* An empty text sets the next paragraph apart. */
    void (*paragraph)(void *context, enum style style, const char *text);
    void (*table)(void *context, struct table table); /* frees it */
    void *context;
};

extern const struct prose PROSE_ON_TERMINAL;

void prose_say(const struct prose *prose, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline void prose_break(const struct prose *prose) {
    prose->paragraph(prose->context, STYLE_PLAIN, "");
}

static inline void prose_table(const struct prose *prose, struct table table) {
    prose->table(prose->context, table);
}

#endif

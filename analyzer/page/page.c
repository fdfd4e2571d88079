#include "page/page.h"

#include "base/clock.h"
#include "base/text.h"
#include "page/assets.h"
#include "page/flame_graph.h"
#include "page/markup.h"

#include <string.h>
#include <time.h>

struct filling {
    struct page *page;
    const char *title;
    void (*write_main)(struct page *page, const void *context);
    const void *context;
};

static void write_date(FILE *out, int64_t nanoseconds) {
    time_t seconds = nanoseconds / (int64_t)CLOCK_SECOND;
    struct tm parts;
    char text[64];
    if (seconds > 0 && gmtime_r(&seconds, &parts) &&
        strftime(text, sizeof text, "%F %T UTC", &parts) > 0) {
        fputs(text, out);
    }
}

static void fill_live(FILE *out, const char *word, const void *context) {
    const char *query = context;
    fputs(markup_text(strcmp(word, "query") == 0 ? query
                      : *query                   ? temp_format("%s&", query)
                                                 : "?"),
          out);
}

static void fill(FILE *out, const char *word, const void *context) {
    const struct filling *filling = context;
    const char *query = filling->page->options->live_query;
    if (strcmp(word, "title") == 0) {
        fputs(markup_text(filling->title), out);
    } else if (strcmp(word, "date") == 0) {
        write_date(out, filling->page->time);
    } else if (strcmp(word, "connect") == 0) {
        fputs(query ? "'self'" : "'none'", out);
    } else if (strcmp(word, "live") == 0 && query) {
        markup_expand(out, ASSET_LIVE_HTML, fill_live, query);
    } else if (strcmp(word, "main") == 0) {
        filling->write_main(filling->page, filling->context);
    } else if (strcmp(word, "style") == 0) {
        fprintf(out, "%s%s", ASSET_PAGE_CSS, ASSET_FLAME_CSS);
    } else if (strcmp(word, "script") == 0) {
        fprintf(out, "%s%s", ASSET_FLAME_SCRIPTS, ASSET_PAGE_SCRIPTS);
    }
}

void page_write(struct page *page, const char *title,
                void (*write_main)(struct page *page, const void *context), const void *context) {
    page->flame_data = flame_data_make(page->flame);
    markup_expand(page->out, ASSET_PAGE_HTML, fill,
                  &(struct filling){page, title, write_main, context});
    flame_data_free(&page->flame_data);
}

void page_write_remarks(const struct page *page, const struct remarks *remarks) {
    fputs("<div id=\"remarks\">", page->out);
    FOR_EACH (text, remarks->texts) {
        const char *warning = text_after_prefix(*text, WARNING_PREFIX);
        markup_paragraph(page->out, warning ? STYLE_DOUBTFUL : STYLE_FAINT, "%s: %s",
                         warning ? "Warning" : "Note", temp_printable(warning ? warning : *text));
    }
    if (remarks->left_out > 0) {
        markup_paragraph(page->out, STYLE_FAINT, "%zu more notes are left out.", remarks->left_out);
    }
    fputs("</div>\n", page->out);
}

void page_begin_section(const struct page *page, const char *id, const char *heading) {
    fprintf(page->out, "<section id=\"%s\"><h2>%s</h2>\n", id, markup_text(heading));
}

void page_end_section(const struct page *page) {
    fputs("</section>\n", page->out);
}

void page_unmeasured(const struct page *page, const char *what, const char *when,
                     const char *command) {
    fprintf(page->out, "<p class=\"unmeasured\"><b>Not measured:</b> %s.", markup_text(what));
    if (command) {
        fprintf(page->out, " %s <code>%s</code>", markup_text(when), markup_text(command));
    }
    fputs("</p>\n", page->out);
}

static const char *name_of_type(const struct page *page, uint32_t type) {
    return markup_text(temp_printable(page->flame->types[type].type));
}

static bool is_first(const struct page *page, uint32_t type) {
    return strcmp(page->flame->types[type].type, page->first_type) == 0;
}

void page_write_type_buttons(const struct page *page) {
    fputs("<div class=\"types\" role=\"group\" aria-label=\"Sample type\">", page->out);
    for (uint32_t i = 0; i < page->flame->type_count; i++) {
        fprintf(page->out, "<button data-type=\"%s\" aria-pressed=\"%s\">%s</button>",
                name_of_type(page, i), is_first(page, i) ? "true" : "false", name_of_type(page, i));
    }
    fputs("</div>\n", page->out);
}

void page_begin_type(const struct page *page, uint32_t type) {
    fprintf(page->out, "<div data-type=\"%s\"%s>\n", name_of_type(page, type),
            is_first(page, type) ? "" : " hidden");
}

void page_end_type(const struct page *page) {
    fputs("</div>\n", page->out);
}

void page_write_flame(const struct page *page) {
    flame_graph_write_element(page->out, &page->flame_data);
}

const char *page_flame_link(const struct page *page, const struct example *example,
                            const char *type) {
    return temp_format("href=\"#flames\" data-type=\"%s\" data-path=\"%s\"",
                       markup_text(temp_printable(type)),
                       flame_data_path(&page->flame_data, &example->stack, example->depth));
}

#include "render/markup.h"

#include "support/temp.h"

#include <string.h>

#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n"                                 \
            ".incbin \"analyzer/render/assets/" file "\"\n.byte 0\n.popsection")

EMBED(ASSET_FLAME_SVG, "flame.svg");
EMBED(ASSET_FLAME_CSS, "flame.css");
EMBED(ASSET_FLAME_JS, "flame.js");
EMBED(ASSET_INDEX_HTML, "index.html");
EMBED(ASSET_REPORT_HTML, "report.html");
EMBED(ASSET_REPORT_CSS, "report.css");
EMBED(ASSET_REPORT_JS, "report.js");

const char *markup_text(const char *text) {
    /* The last two are valid UTF-8 that XML forbids. */
    static const char *const replacements[][2] = {{"&", "&amp;"},
                                                  {"<", "&lt;"},
                                                  {">", "&gt;"},
                                                  {"\"", "&quot;"},
                                                  {"\xef\xbf\xbe", "\\ufffe"},
                                                  {"\xef\xbf\xbf", "\\uffff"}};
    char *safe = NEW(char, strlen(text) * strlen("&quot;") + 1);
    for (char *end = safe; *text;) {
        size_t i = strchr("&<>\"\xef", *text) ? 0 : COUNT_OF(replacements);
        while (i < COUNT_OF(replacements) &&
               strncmp(text, replacements[i][0], strlen(replacements[i][0])) != 0) {
            i++;
        }
        end = i < COUNT_OF(replacements) ? stpcpy(end, replacements[i][1]) : mempcpy(end, text, 1);
        text += i < COUNT_OF(replacements) ? strlen(replacements[i][0]) : 1;
    }
    const char *name = temp_copy(safe);
    free(safe);
    return name;
}

void markup_expand(FILE *out, const char *template,
                   void (*fill)(FILE *out, const char *word, const void *context),
                   const void *context) {
    for (const char *open; (open = strstr(template, "{{"));) {
        const char *close = strstr(open, "}}");
        fwrite(template, 1, (size_t)(open - template), out);
        fill(out, temp_copy_bytes(open + 2, (size_t)(close - open) - 2), context);
        template = close + 2;
    }
    fputs(template, out);
}

static void write_notes(FILE *out, const struct table_row *row) {
    if (row->remark && *row->remark) {
        fprintf(out, "<p class=\"remark\">%s</p>", markup_text(row->remark));
    }
    if (row->stack) {
        fputs("<details><summary>stack</summary><ol>", out);
        for (const char *lines = row->stack, *line; (line = table_next_line(&lines));) {
            fprintf(out, "<li>%s</li>", markup_text(line));
        }
        fputs("</ol></details>", out);
    }
}

void markup_table(FILE *out, struct table table) {
    static const char *const classes[] = {
        [STYLE_PLAIN] = "",  [STYLE_HEADING] = "",          [STYLE_FAINT] = "faint",
        [STYLE_BAD] = "bad", [STYLE_DOUBTFUL] = "doubtful", [STYLE_GOOD] = "good"};
    size_t count = table_column_count(&table);
    bool used[TABLE_MOST_COLUMNS] = {0};
    fputs("<div class=\"scroll\"><table><thead><tr>", out);
    for (size_t i = 0; i < count; i++) {
        FOR_EACH (row, table.rows) {
            used[i] |= *row->cells[i].text != '\0';
        }
        if (used[i]) {
            fprintf(out, "<th class=\"%s\"><button>%s</button></th>",
                    table.columns[i].is_text ? "text" : "number",
                    markup_text(table.columns[i].title));
        }
    }
    fputs("</tr></thead><tbody>\n", out);
    FOR_EACH (row, table.rows) {
        fputs("<tr>", out);
        for (size_t i = 0; i < count; i++) {
            const struct cell *cell = &row->cells[i];
            if (used[i]) {
                fprintf(out, "<td class=\"%s\" data-order=\"%.17g\"><span class=\"%s\">%s</span>",
                        table.columns[i].is_text ? "text" : "number", cell->order,
                        classes[cell->style], markup_text(cell->text));
                if (i == count - 1) {
                    write_notes(out, row);
                }
                fputs("</td>", out);
            }
        }
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
    if (table.left_out > 0) {
        fprintf(out, "<p class=\"faint\">%zu smaller ones are left out.</p>\n", table.left_out);
    }
    for (const char *line; (line = table_next_line(&table.footnotes));) {
        fprintf(out, "<p class=\"faint\">%s</p>\n", markup_text(line));
    }
    free(table.rows.items);
}

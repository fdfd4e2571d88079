#include "page/page_table.h"

#include "page/markup.h"
#include "page/page_stack.h"

#include <math.h>

struct ranked_row {
    double size;
    size_t index;
};

static int largest_first(const void *one, const void *other) {
    const struct ranked_row *first = one;
    const struct ranked_row *second = other;
    int order = COMPARE(second->size, first->size);
    return order ? order : COMPARE(first->index, second->index);
}

/* The order is what the page will hold, so that the script sorts just as this does. */
static double rounded(double order) {
    char text[32];
    snprintf(text, sizeof text, "%.10g", isfinite(order) ? order : 0);
    return strtod(text, NULL);
}

static void keep_largest(const struct table *table, size_t column, size_t limit, bool *is_kept) {
    struct ranked_row *rows = NEW(struct ranked_row, table->rows.count);
    for (size_t i = 0; i < table->rows.count; i++) {
        rows[i] = (struct ranked_row){fabs(rounded(table->rows.items[i].cells[column].order)), i};
    }
    qsort(rows, table->rows.count, sizeof *rows, largest_first);
    for (size_t i = 0; i < limit; i++) {
        is_kept[rows[i].index] = true;
    }
    free(rows);
}

static void cut(struct table *table, size_t limit) {
    bool *is_kept = NEW(bool, table->rows.count);
    for (size_t column = 0; column < table_column_count(table); column++) {
        if (!table->columns[column].is_text) {
            keep_largest(table, column, limit, is_kept);
        }
    }
    size_t kept = limit;
    for (size_t i = limit; i < table->rows.count; i++) {
        if (is_kept[i]) {
            table->rows.items[kept++] = table->rows.items[i];
        }
    }
    table->left_out += table->rows.count - limit;
    table->rows.count = kept;
    free(is_kept);
}

static void write_headings(FILE *out, const struct table *table, const bool *is_used,
                           bool is_sortable) {
    fputs("<thead><tr>", out);
    for (size_t i = 0; i < table_column_count(table); i++) {
        const struct column *column = &table->columns[i];
        /* Of a table that is cut, only the largest numbers are there to be sorted. */
        bool sorts = is_sortable && (table->left_out == 0 || !column->is_text);
        if (is_used[i]) {
            fprintf(out, "<th class=\"%s%s\">%s%s%s</th>", column->is_text ? "text" : "number",
                    column->optional ? " optional" : "", sorts ? "<button>" : "",
                    markup_text(column->title), sorts ? "</button>" : "");
        }
    }
    fputs("</tr></thead>", out);
}

static void write_cell(FILE *out, const struct column *column, const struct cell *cell) {
    fprintf(out, "<td class=\"%s%s\" data-title=\"%s\"", column->is_text ? "text" : "number",
            column->optional ? " optional" : "", markup_text(column->title));
    if (cell->order != 0) {
        fprintf(out, " data-order=\"%.10g\"", rounded(cell->order));
    }
    fprintf(out, "><span class=\"%s\">%s</span>", markup_class(cell->style),
            markup_text(cell->text));
}

static void write_row(struct page *page, const struct table *table, const struct table_row *row,
                      const bool *is_used, const char *type) {
    size_t last = table_column_count(table) - 1;
    for (size_t i = 0; i < last; i++) {
        if (is_used[i]) {
            write_cell(page->out, &table->columns[i], &row->cells[i]);
            fputs("</td>", page->out);
        }
    }
    write_cell(page->out, &table->columns[last], &row->cells[last]);
    if (row->remark && *row->remark) {
        markup_paragraph(page->out, STYLE_FAINT, "%s", row->remark);
    }
    if (row->example) {
        page_stack_write(page, row->example, type, false);
    }
    fputs("</td>", page->out);
}

static void write_rows(struct page *page, struct table *table, const char *name, const char *type) {
    size_t limit = page->options->limit;
    bool is_sortable = table->left_out == 0 && table->rows.count > 1;
    if (table->rows.count > limit) {
        cut(table, limit);
    }
    bool is_used[TABLE_MOST_COLUMNS] = {0};
    for (size_t i = 0; i < table_column_count(table); i++) {
        FOR_EACH (row, table->rows) {
            is_used[i] |= *row->cells[i].text != '\0' || i + 1 == table_column_count(table);
        }
    }
    fprintf(page->out, "<table aria-label=\"%s\"%s>", markup_text(name),
            table->left_out > 0 ? temp_format(" data-limit=\"%zu\"", limit) : "");
    write_headings(page->out, table, is_used, is_sortable);
    fputs("<tbody>\n", page->out);
    for (size_t i = 0; i < table->rows.count; i++) {
        fprintf(page->out, "<tr data-rank=\"%zu\"%s>", i, i < limit ? "" : " hidden");
        write_row(page, table, &table->rows.items[i], is_used, type);
        fputs("</tr>\n", page->out);
    }
    fputs("</tbody></table>\n", page->out);
}

void page_table_write(struct page *page, struct table table, const char *name, const char *type) {
    if (table.rows.count > 0) {
        write_rows(page, &table, name, type);
    }
    if (table.left_out > 0) {
        markup_paragraph(page->out, STYLE_FAINT,
                         "%zu more %s left out; -n sets how many are shown.", table.left_out,
                         table.left_out == 1 ? "row is" : "rows are");
    }
    for (const char *line; (line = table_next_line(&table.footnotes));) {
        markup_paragraph(page->out, STYLE_FAINT, "%s", line);
    }
    free(table.rows.items);
}

void page_table_write_folded(struct page *page, struct table table, const char *id,
                             const char *name, const char *type) {
    bool has_rows = table.rows.count > 0;
    if (has_rows) {
        fprintf(page->out, "<details id=\"%s\"><summary>%s (%zu row%s)</summary>\n", id, name,
                table.rows.count, table.rows.count == 1 ? "" : "s");
    }
    page_table_write(page, table, name, type);
    fputs(has_rows ? "</details>\n" : "", page->out);
}

static void write_paragraph(void *context, enum style style, const char *text) {
    const struct page *page = context;
    if (style == STYLE_HEADING) {
        fprintf(page->out, "<h3>%s</h3>\n", markup_text(text));
    } else if (*text) {
        markup_paragraph(page->out, style, "%s", text);
    }
}

static void write_table(void *context, struct table table) {
    const char *name = table.rows.count > 0 ? table.columns[0].title : "";
    page_table_write(context, table, name, NULL);
}

struct prose page_table_prose(struct page *page) {
    return (struct prose){write_paragraph, write_table, page};
}

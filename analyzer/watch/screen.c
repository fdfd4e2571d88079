#include "watch/screen.h"

#include "base/clock.h"
#include "base/hash.h"
#include "render/leak_table.h"
#include "render/sparkline.h"
#include "render/stack.h"
#include "render/tables.h"
#include "support/format.h"

#include <math.h>
#include <string.h>

#define GAP 2
#define CHART_ROWS 4
/* A smaller terminal gets no charts, */
#define ROWS_FOR_CHARTS 20
/* and a narrower one loses columns, until the site's name has this much room. */
#define NARROWEST_NAME 24
#define MOST_DOUBT_ROWS 3
/* A curve that varies by less than this share of its height is not stretched to fill its chart. */
#define LEAST_RANGE 0.05

struct drawing {
    struct screen_state *state;
    const struct canvas *canvas;
    const struct lookout *lookout;
    int row;
};

static void put_line(struct drawing *drawing, enum style style, const char *text) {
    canvas_put(drawing->canvas, drawing->row++, 0, drawing->canvas->columns, style, text);
}

static uint64_t key_of(const struct watched_site *site) {
    const char *title = board_title_of(site);
    return hash_bytes(0, title, strlen(title)) | 1;
}

/* Sorts the sites, and moves the cursor with the one that the user has chosen. Returns false if
 * that one has gone. */
static bool find_cursor(struct screen_state *state, struct sighting *sighting) {
    board_sort(sighting, state->order);
    size_t count = sighting->sites.count;
    state->cursor = state->cursor < count ? state->cursor : count - (count > 0);
    /* Two findings can have one title, so the one at the cursor is tried first. */
    for (size_t i = 0; state->chosen != 0 && i <= count && count > 0; i++) {
        size_t index = i == 0 ? state->cursor : i - 1;
        if (key_of(sighting->order.items[index]) == state->chosen) {
            state->cursor = index;
            return true;
        }
    }
    return false;
}

static size_t moved(size_t place, int key, const struct canvas *canvas) {
    size_t step = key == KEY_OF_UP || key == KEY_OF_DOWN    ? 1
                  : key == KEY_OF_HOME || key == KEY_OF_END ? SIZE_MAX / 2
                                                            : (size_t)canvas->rows / 2 + 1;
    bool is_down = key == KEY_OF_DOWN || key == KEY_OF_PAGE_DOWN || key == KEY_OF_END;
    return is_down ? place + step : place > step ? place - step : 0;
}

void screen_press(struct screen_state *state, const struct canvas *canvas,
                  const struct lookout *lookout, int key) {
    struct sighting *sighting = lookout->sighting;
    const char *orders = "gla";
    if (key > 0 && key < 0x80 && strchr(orders, key)) {
        *state = (struct screen_state){(enum board_order)(strchr(orders, key) - orders)};
    } else if (key == KEY_OF_BACK || (key == KEY_OF_OPEN && state->is_open)) {
        state->is_open = false;
    } else if (key < KEY_OF_UP || !sighting || sighting->sites.count == 0) {
        return;
    } else if (state->is_open) {
        state->scrolled = moved(state->scrolled, key, canvas) % (SIZE_MAX / 2 + 1);
    } else {
        find_cursor(state, sighting);
        size_t cursor = key == KEY_OF_OPEN ? state->cursor : moved(state->cursor, key, canvas);
        state->cursor = cursor < sighting->sites.count ? cursor : sighting->sites.count - 1;
        state->chosen = key_of(sighting->order.items[state->cursor]);
        state->is_open = key == KEY_OF_OPEN;
        state->scrolled = 0;
    }
}

/* Draws one column for each value, and says beneath what the scale is. */
static void draw_chart(const struct drawing *drawing, int left, int width, const double *values,
                       size_t count, const char *span) {
    double low = INFINITY;
    double high = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    double floor = fmin(low, (1 - LEAST_RANGE) * high);
    for (int row = 0; row < CHART_ROWS; row++) {
        canvas_put(
            drawing->canvas, drawing->row + row, left, width, STYLE_PLAIN,
            sparkline_draw_row(values, count, floor, high, CHART_ROWS - 1 - row, CHART_ROWS));
    }
    canvas_put(drawing->canvas, drawing->row + CHART_ROWS, left, width, STYLE_FAINT,
               temp_format("%s to %s, %s", format_bytes(floor), format_bytes(high), span));
}

static void draw_total(const struct drawing *drawing, int left, int width, bool is_resident) {
    const struct reading *readings = drawing->lookout->readings.items;
    size_t count = drawing->lookout->readings.count;
    size_t columns = count < (size_t)width ? count : (size_t)width;
    double *values = NEW(double, columns);
    for (size_t i = 0; i < columns; i++) {
        const struct reading *reading = &readings[((i + 1) * count - 1) / columns];
        values[i] = is_resident ? reading->resident : reading->live;
    }
    double change = values[columns - 1] - (is_resident ? readings->resident : readings->live);
    bool is_sum = drawing->lookout->sighting->dataset.processes.count > 1;
    const char *brief = temp_format("%s %s", is_resident ? "Resident" : "Live heap",
                                    format_bytes(values[columns - 1]));
    const char *full = temp_format("%s%s (%s)", brief, is_resident && is_sum ? ", summed" : "",
                                   format_change(change, "bytes"));
    canvas_put(drawing->canvas, drawing->row - 1, left, width, STYLE_HEADING,
               (int)strlen(full) <= width ? full : brief);
    if (drawing->canvas->rows >= ROWS_FOR_CHARTS) {
        draw_chart(drawing, left, width, values, columns,
                   temp_format("over %s", format_moment(fmax(readings[count - 1].seconds, 1), 1)));
    }
    free(values);
}

static void draw_totals(struct drawing *drawing) {
    int half = (drawing->canvas->columns - GAP) / 2;
    drawing->row++;
    if (half > 0) {
        draw_total(drawing, 0, half, true);
        draw_total(drawing, half + GAP, half, false);
    }
    drawing->row += drawing->canvas->rows >= ROWS_FOR_CHARTS ? CHART_ROWS + 2 : 0;
}

static void wrap(const char **lines, const char *text, int columns) {
    while (*text) {
        table_add_line(lines, terminal_next_line(&text, (size_t)columns));
    }
}

static void draw_doubts(struct drawing *drawing) {
    const char *doubts = board_doubts(drawing->lookout);
    const char *lines = NULL;
    for (const char *doubt; (doubt = table_next_line(&doubts));) {
        wrap(&lines, doubt, drawing->canvas->columns);
    }
    int room = drawing->canvas->rows >= ROWS_FOR_CHARTS ? MOST_DOUBT_ROWS : 1;
    for (const char *line; room-- > 0 && (line = table_next_line(&lines));) {
        put_line(drawing, STYLE_DOUBTFUL,
                 room == 0 && *lines ? temp_format("%s %s", line, table_next_line(&lines)) : line);
    }
}

/* The widths are fixed, so that nothing jumps between updates. 0 leaves a column out. */
static void choose_widths(const struct drawing *drawing, int widths[TABLE_MOST_COLUMNS]) {
    static const int usual[] = {7, 9, 10, 8, 12};
    static const size_t dropped_first[] = {3, 4, 2, 1};
    int room = drawing->canvas->columns;
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        widths[i] = usual[i];
        room -= usual[i] + GAP;
    }
    for (size_t i = 0; i < COUNT_OF(dropped_first) && room < NARROWEST_NAME; i++) {
        if (dropped_first[i] != board_column_of(drawing->state->order)) {
            room += widths[dropped_first[i]] + GAP;
            widths[dropped_first[i]] = 0;
        }
    }
    widths[COUNT_OF(usual)] = room;
}

static void draw_cells(struct drawing *drawing, const struct table *table, const struct cell *cells,
                       const int *widths, size_t highlighted) {
    int left = 0;
    for (size_t i = 0; i < table_column_count(table); i++) {
        int spare = widths[i] - (int)terminal_columns_of(cells[i].text);
        int padding = table->columns[i].is_text || spare < 0 ? 0 : spare;
        canvas_put(drawing->canvas, drawing->row, left + padding, widths[i] - padding,
                   cells[i].style, cells[i].text);
        if (i == highlighted && widths[i] > 0) {
            canvas_highlight(drawing->row, left, widths[i]);
        }
        left += widths[i] > 0 ? widths[i] + GAP : 0;
    }
    drawing->row++;
}

static void draw_sites(struct drawing *drawing) {
    struct screen_state *state = drawing->state;
    int room = drawing->canvas->rows - drawing->row - 2;
    if (room <= 0) {
        return;
    }
    size_t lowest = state->cursor >= (size_t)room ? state->cursor + 1 - (size_t)room : 0;
    state->first_shown = state->first_shown < lowest          ? lowest
                         : state->first_shown > state->cursor ? state->cursor
                                                              : state->first_shown;
    struct table table = board_table(drawing->lookout->sighting, state->first_shown, (size_t)room);
    int widths[TABLE_MOST_COLUMNS] = {0};
    choose_widths(drawing, widths);
    struct cell titles[TABLE_MOST_COLUMNS];
    for (size_t i = 0; i < TABLE_MOST_COLUMNS; i++) {
        titles[i] = (struct cell){table.columns[i].title, 0, STYLE_HEADING};
    }
    draw_cells(drawing, &table, titles, widths, board_column_of(state->order));
    for (size_t i = 0; i < table.rows.count; i++) {
        bool is_cursor = state->first_shown + i == state->cursor;
        draw_cells(drawing, &table, table.rows.items[i].cells, widths,
                   is_cursor ? table_column_count(&table) - 1 : SIZE_MAX);
    }
    free(table.rows.items);
}

static void draw_curve(struct drawing *drawing, const struct watched_site *site) {
    struct curve curve = curve_of_holdings(&site->holdings);
    size_t count = (size_t)drawing->canvas->columns;
    double from = site->leak ? leak_table_curve_start(site->leak, &curve) : 0;
    double *values = NEW(double, count);
    sparkline_sample(&curve, from, values, count);
    draw_chart(drawing, 0, drawing->canvas->columns, values, count,
               temp_format("over the last %s", format_seconds(curve_last(&curve)->seconds - from)));
    drawing->row += CHART_ROWS + 1;
    free(values);
    free(curve.points.items);
}

static void draw_stack(struct drawing *drawing, const struct example *example) {
    size_t *scrolled = &drawing->state->scrolled;
    int room = drawing->canvas->rows - drawing->row - 2;
    uint32_t depth = example->stack.depth;
    size_t most = room > 0 && depth > (uint32_t)room ? depth - (uint32_t)room : 0;
    *scrolled = *scrolled < most ? *scrolled : most;
    put_line(drawing, STYLE_HEADING,
             temp_format("Stack, innermost first: %u frame%s", depth, depth == 1 ? "" : "s"));
    for (uint32_t i = (uint32_t)*scrolled; i < depth && room-- > 0; i++) {
        put_line(drawing, i == example->depth ? STYLE_HEADING : STYLE_PLAIN,
                 temp_format("%3u %c %s", i, i == example->depth ? '>' : ' ',
                             stack_title_at(example, i)));
    }
}

static void draw_open_site(struct drawing *drawing, const struct watched_site *site) {
    const struct leak *leak = site->leak;
    put_line(drawing, STYLE_HEADING, board_title_of(site));
    const char *lines = NULL;
    wrap(&lines,
         leak ? temp_format("%s, with %s: %s.%s", judgement_verdict_name(leak->judgement.verdict),
                            leak_table_holdings(leak), leak->judgement.evidence,
                            leak->judgement.verdict == VERDICT_GROWING
                                ? temp_format(" Its pace is %s.", leak_table_pace(leak))
                                : "")
              : "All its sampled blocks have been freed.",
         drawing->canvas->columns);
    for (const char *line; (line = table_next_line(&lines));) {
        put_line(drawing, leak ? leak_table_verdict(&leak->judgement).style : STYLE_PLAIN, line);
    }
    if (drawing->canvas->rows >= ROWS_FOR_CHARTS) {
        draw_curve(drawing, site);
    }
    draw_stack(drawing, &site->example);
}

static void draw_sighting(struct drawing *drawing, uint64_t period) {
    const struct lookout *lookout = drawing->lookout;
    struct sighting *sighting = lookout->sighting;
    drawing->state->is_open &= find_cursor(drawing->state, sighting);
    put_line(drawing, lookout->has_ended ? STYLE_DOUBTFUL : STYLE_PLAIN,
             temp_format("%s%s", lookout->has_ended ? "It has ended. Last seen: " : "",
                         tables_describe(&sighting->dataset.processes)));
    if (drawing->state->is_open) {
        draw_open_site(drawing, sighting->order.items[drawing->state->cursor]);
        return;
    }
    draw_totals(drawing);
    struct cell verdict = board_verdict(sighting);
    uint64_t updates = (lookout->rest + period - 1) / period;
    put_line(drawing, verdict.style,
             updates > 1 && !lookout->has_ended
                 ? temp_format("%s Judged every %s.", verdict.text,
                               format_seconds((double)(updates * period) / CLOCK_SECOND))
                 : verdict.text);
    draw_doubts(drawing);
    draw_sites(drawing);
}

void screen_draw(struct screen_state *state, const struct canvas *canvas,
                 const struct lookout *lookout, uint64_t period) {
    struct drawing drawing = {state, canvas, lookout};
    canvas_clear();
    if (lookout->sighting) {
        draw_sighting(&drawing, period);
    } else {
        put_line(&drawing, STYLE_DOUBTFUL,
                 lookout->has_ended ? "It has ended."
                                    : temp_format("Waiting: %s", lookout->trouble));
    }
    const char *keys =
        state->is_open ? "Up, Down: scroll   Esc: back   s: save   q: quit"
                       : "Sort by g: growth, l: live, a: allocs   Enter: stack   s: save   q: quit";
    keys = (int)strlen(keys) <= canvas->columns ? keys : "g l a: sort  Enter  s: save  q: quit";
    canvas_put(canvas, canvas->rows - 1, 0, canvas->columns, STYLE_PLAIN,
               temp_format("%*s", canvas->columns, ""));
    canvas_put(canvas, canvas->rows - 1, 0, canvas->columns,
               *state->message ? STYLE_HEADING : STYLE_FAINT,
               *state->message ? state->message : keys);
    canvas_show();
}

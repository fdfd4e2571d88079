#include "page/flame_graph.h"

#include "page/assets.h"
#include "page/markup.h"
#include "support/format.h"

#include <math.h>
#include <string.h>

#define BOX_HEIGHT 18
#define CAPTION_HEIGHT 44
/* A browser is slow to draw more boxes than this holds. */
#define MOST_STILL_BYTES ((size_t)2 << 20)
/* This is about what a box takes besides its name. */
#define BOX_BYTES 200
/* A graph has thousands of boxes, so a change of fewer standard deviations is often chance. */
#define SURE_OF_CHANGE 3
#define WAITING_COLOUR "rgb(150, 190, 245)"

struct drawing {
    const struct flame *flame;
    const struct flame_data *data;
    const char *title, *remark;
    box_vector boxes;
    double largest_change;
    uint32_t height;
};

/* The colours and the words of a box are those of assets/flame_look.js. Every colour is light
 * enough for black text in either theme. */

static const char *colour_of_name(const char *name) {
    uint32_t hash = 0;
    for (; *name; name++) {
        hash = (unsigned char)*name < 0x80 ? hash * 31 + (unsigned char)*name : hash;
    }
    return temp_format("rgb(%u, %u, %u)", 235 + hash % 21, 150 + (hash >> 5) % 75,
                       85 + (hash >> 12) % 50);
}

static double change_of(const struct flame_value *sum) {
    return (double)sum->value - (double)sum->base;
}

static bool is_noise(const struct flame *flame, const struct flame_value *sum) {
    return flame->kind == FLAME_OF_PAIR && change_of(sum) != 0 &&
           fabs(change_of(sum)) <= SURE_OF_CHANGE * sqrt(sum->variance);
}

static const char *colour_of(const struct drawing *drawing, const struct flame_box *box) {
    double change = change_of(&box->sum);
    if (drawing->flame->kind == FLAME_OF_SIZES) {
        return colour_of_name(box->function);
    }
    if (change == 0 || is_noise(drawing->flame, &box->sum)) {
        return "rgb(221, 221, 221)";
    }
    int pale = 225 - (int)(115 * sqrt(fmin(fabs(change) / drawing->largest_change, 1)));
    return change > 0 ? temp_format("rgb(255, %d, %d)", pale, pale)
                      : temp_format("rgb(%d, %d, 255)", pale, (pale + 235) / 2);
}

static const char *describe(const struct flame *flame, const struct flame_box *box) {
    const char *unit = flame->types[0].unit;
    const char *value = format_value((double)box->sum.value, unit);
    const char *change = format_change(change_of(&box->sum), unit);
    if (flame->kind == FLAME_OF_PAIR) {
        return temp_format("%s, from %s to %s%s", change, format_value((double)box->sum.base, unit),
                           value, is_noise(flame, &box->sum) ? ", within sampling noise" : "");
    }
    return flame->kind == FLAME_OF_CHANGES
               ? temp_format("a change of %s", change)
               : temp_format("%s (%s)%s", value, format_share(box->width, 1),
                             box->sum.waiting != 0
                                 ? temp_format(", of which %s waiting",
                                               format_value((double)box->sum.waiting, unit))
                                 : "");
}

static const char *waiting_part(const struct flame_value *sum) {
    if (sum->waiting == 0 || sum->value == 0) {
        return "";
    }
    return temp_format("<rect x=\"%.3f%%\" width=\"100%%\" height=\"100%%\" fill=\"" WAITING_COLOUR
                       "\"/>",
                       100 - 100 * (double)sum->waiting / (double)sum->value);
}

static void write_box(FILE *out, const struct drawing *drawing, const struct flame_box *box) {
    const char *name = markup_text(box->function);
    /* An inner svg clips its text. */
    fprintf(out,
            "<svg x=\"%.3f%%\" y=\"%u\" width=\"%.3f%%\" height=\"%d\"><title>%s: %s</title>"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"%s\"/>%s"
            "<text x=\"4\" y=\"13\">%s</text></svg>\n",
            100 * box->left, CAPTION_HEIGHT + box->level * BOX_HEIGHT, 100 * box->width,
            BOX_HEIGHT - 1, name, describe(drawing->flame, box), colour_of(drawing, box),
            waiting_part(&box->sum), name);
}

static void fill_element(FILE *out, const char *word, const void *data) {
    (void)word;
    fputs(((const struct flame_data *)data)->packed, out);
}

void flame_graph_write_element(FILE *out, const struct flame_data *data) {
    markup_expand(out, ASSET_FLAME_HTML, fill_element, data);
}

static void fill_file(FILE *out, const char *word, const void *context) {
    const struct drawing *drawing = context;
    if (strcmp(word, "height") == 0) {
        fprintf(out, "%u", drawing->height);
    } else if (strcmp(word, "title") == 0) {
        fputs(markup_text(drawing->title), out);
    } else if (strcmp(word, "remark") == 0) {
        fputs(markup_text(drawing->remark), out);
    } else if (strcmp(word, "boxes") == 0) {
        FOR_EACH (box, drawing->boxes) {
            write_box(out, drawing, box);
        }
    } else if (strcmp(word, "element") == 0) {
        flame_graph_write_element(out, drawing->data);
    } else if (strcmp(word, "style") == 0) {
        fputs(ASSET_FLAME_CSS, out);
    } else {
        fprintf(out, "%s%s", ASSET_FLAME_SCRIPTS, ASSET_FLAME_FILE_JS);
    }
}

static size_t size_of_box(const char *function) {
    return BOX_BYTES + 2 * strlen(markup_text(function));
}

void flame_graph_write_file(FILE *out, const struct flame *flame, const char *title) {
    struct flame_limits limits = {FLAME_DATA_VISIBLE_SHARE, PROFILE_DEEPEST_STACK, MOST_STILL_BYTES,
                                  size_of_box};
    struct flame_data data = flame_data_make(flame);
    struct drawing drawing = {flame,
                              &data,
                              title,
                              "Open this file in a browser to zoom and search.",
                              flame_lay_out(flame, 0, &limits),
                              flame_data_largest_change(flame, 0),
                              CAPTION_HEIGHT};
    if (drawing.boxes.count == 0) {
        drawing.remark = temp_format("There is nothing to draw: no stack has any %s.",
                                     temp_printable(flame->types[0].type));
    } else if (limits.narrowest > FLAME_DATA_VISIBLE_SHARE) {
        drawing.remark = temp_format(
            "Cut to fit: calls under %.3g%% or over %u deep count only in their callers. %s",
            100 * limits.narrowest, limits.deepest, drawing.remark);
    }
    FOR_EACH (box, drawing.boxes) {
        uint32_t bottom = CAPTION_HEIGHT + (box->level + 1) * BOX_HEIGHT;
        drawing.height = bottom > drawing.height ? bottom : drawing.height;
    }
    markup_expand(out, ASSET_FLAME_SVG, fill_file, &drawing);
    free(drawing.boxes.items);
    flame_data_free(&data);
}

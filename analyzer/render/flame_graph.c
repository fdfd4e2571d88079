#include "render/flame_graph.h"

#include "base/hash.h"
#include "render/markup.h"
#include "support/format.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BOX_HEIGHT 18
#define TOOLBAR_HEIGHT 36
/* These are shares of the whole width. Zooming makes narrow boxes wide, but a page holds several
 * graphs. */
#define NARROWEST_IN_FILE 1e-4
#define NARROWEST_IN_PAGE 1e-3

struct drawing {
    const struct flame *flame;
    const char *title; /* NULL in a page */
    box_vector boxes;
    uint32_t height;
};

/* Every colour is light enough for black text in either theme. */
static const char *colour_of(const struct flame *flame, const struct flame_box *box) {
    if (flame->has_base) {
        double larger = fmax(fabs(box->value), fabs(box->base_value));
        double change = larger > 0 ? (box->value - box->base_value) / larger : 0;
        int pale = 232 - (int)(120 * sqrt(fmin(fabs(change), 1)));
        return change == 0
                   ? "#dddddd"
                   : temp_format("#%02x%02x%02x", change > 0 ? 255 : pale,
                                 change > 0 ? pale : (pale + 232) / 2, change > 0 ? pale : 255);
    }
    uint64_t hash = hash_bytes(0, box->function, strlen(box->function));
    return temp_format("#%02x%02x%02x", 235 + (int)(hash % 21), 150 + (int)((hash >> 16) % 75),
                       85 + (int)((hash >> 32) % 50));
}

static void write_box(FILE *out, const struct drawing *drawing, const struct flame_box *box) {
    const struct flame *flame = drawing->flame;
    const char *unit = flame->type.unit;
    const char *name = markup_text(box->function);
    const char *detail = flame->has_base ? format_change(box->value - box->base_value, unit)
                                         : format_share(box->width, 1);
    /* An inner svg clips its text. */
    fprintf(out,
            "<svg class=\"box\" x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%d\">"
            "<title>%s: %s (%s)</title><rect width=\"100%%\" height=\"100%%\" fill=\"%s\"/>"
            "<text x=\"4\" y=\"13\">%s</text></svg>\n",
            100 * box->left, TOOLBAR_HEIGHT + box->level * BOX_HEIGHT, 100 * box->width,
            BOX_HEIGHT - 1, name, format_value(box->value, unit), detail, colour_of(flame, box),
            name);
}

static void fill(FILE *out, const char *word, const void *context) {
    const struct drawing *drawing = context;
    if (strcmp(word, "height") == 0) {
        fprintf(out, "%u", drawing->height);
    } else if (strcmp(word, "title") == 0) {
        fputs(markup_text(drawing->title         ? drawing->title
                          : drawing->boxes.count ? ""
                                                 : "Nothing of this type."),
              out);
    } else if (strcmp(word, "boxes") == 0) {
        FOR_EACH (box, drawing->boxes) {
            write_box(out, drawing, box);
        }
    } else if (drawing->title) {
        fprintf(out, "<style><![CDATA[\n%s]]></style>\n<script><![CDATA[\n%s]]></script>",
                ASSET_FLAME_CSS, ASSET_FLAME_JS);
    }
}

static void draw(FILE *out, const struct flame *flame, const char *title, double narrowest) {
    struct drawing drawing = {flame, title, flame_lay_out(flame, narrowest), TOOLBAR_HEIGHT};
    FOR_EACH (box, drawing.boxes) {
        uint32_t bottom = TOOLBAR_HEIGHT + (box->level + 1) * BOX_HEIGHT;
        drawing.height = bottom > drawing.height ? bottom : drawing.height;
    }
    markup_expand(out, ASSET_FLAME_SVG, fill, &drawing);
    free(drawing.boxes.items);
}

void flame_graph_write_file(FILE *out, const struct flame *flame, const char *title) {
    draw(out, flame, title, NARROWEST_IN_FILE);
}

void flame_graph_write_element(FILE *out, const struct flame *flame) {
    draw(out, flame, NULL, NARROWEST_IN_PAGE);
}

void flame_graph_write_folded(FILE *out, const struct flame *flame) {
    FOR_EACH (stack, flame->stacks) {
        for (uint32_t level = 0; level < stack->row->depth; level++) {
            fputs(level > 0 ? ";" : "", out);
            for (const char *letter = flame_function(stack, level); *letter; letter++) {
                putc(*letter == ';' ? ',' : *letter, out);
            }
        }
        if (flame->has_base) {
            fprintf(out, " %" PRId64, stack->base_value);
        }
        fprintf(out, " %" PRId64 "\n", stack->value);
    }
}

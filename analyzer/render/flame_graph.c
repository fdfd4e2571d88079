#include "render/flame_graph.h"

#include "base/hash.h"
#include "render/allowance.h"
#include "render/markup.h"
#include "support/error.h"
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
/* A browser is slow to draw more boxes than these hold. The graphs of a page share its bytes, and
 * none takes more than it would among a heap profile's. */
#define MOST_BYTES_IN_FILE ((size_t)16 << 20)
#define MOST_BYTES_IN_PAGE ((size_t)48 << 20)
/* This is about what a box takes besides its name. */
#define BOX_BYTES 200

struct drawing {
    const struct flame *flame;
    const char *title; /* NULL in a page */
    const char *cut;   /* says what did not fit, or is empty */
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
        fputs(drawing->cut, out);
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

static size_t size_of_box(const char *function) {
    return BOX_BYTES + 2 * strlen(markup_text(function));
}

static void draw(FILE *out, const struct flame *flame, const char *title, double narrowest,
                 size_t most_bytes) {
    struct flame_limits limits = {narrowest, PROFILE_DEEPEST_STACK, most_bytes, size_of_box};
    struct drawing drawing = {flame, title, "", flame_lay_out(flame, &limits), TOOLBAR_HEIGHT};
    if (limits.narrowest > narrowest) {
        drawing.cut = temp_format("Cut to fit: calls under %.3g%% or over %u deep count only in "
                                  "their callers. ",
                                  100 * limits.narrowest, limits.deepest);
    }
    FOR_EACH (box, drawing.boxes) {
        uint32_t bottom = TOOLBAR_HEIGHT + (box->level + 1) * BOX_HEIGHT;
        drawing.height = bottom > drawing.height ? bottom : drawing.height;
    }
    markup_expand(out, ASSET_FLAME_SVG, fill, &drawing);
    free(drawing.boxes.items);
}

void flame_graph_write_file(FILE *out, const struct flame *flame, const char *title) {
    draw(out, flame, title, NARROWEST_IN_FILE, MOST_BYTES_IN_FILE);
}

void flame_graph_write_element(FILE *out, const struct flame *flame, size_t graph_count) {
    size_t shares = graph_count > SAMPLE_TYPE_COUNT ? graph_count : SAMPLE_TYPE_COUNT;
    draw(out, flame, NULL, NARROWEST_IN_PAGE, MOST_BYTES_IN_PAGE / shares);
}

static size_t size_when_folded(const struct frame *frame) {
    return strlen(frame->function) + 1;
}

static void write_folded_name(FILE *out, const char *name) {
    for (const char *separator; (separator = strchr(name, ';')); name = separator + 1) {
        fprintf(out, "%.*s,", (int)(separator - name), name);
    }
    fputs(name, out);
}

void flame_graph_write_folded(FILE *out, const struct flame *flame) {
    struct allowance allowance = {.size_of = size_when_folded};
    FOR_EACH (stack, flame->stacks) {
        allowance_add(&allowance, &stack->stack);
    }
    allowance_settle(&allowance);
    size_t cut_count = 0;
    FOR_EACH (stack, flame->stacks) {
        struct gap gap = allowance_gap(&allowance, &stack->stack);
        for (uint32_t depth = stack->stack.depth; depth-- > 0;) {
            write_folded_name(out, stack_store_frame(&stack->stack, depth)->function);
            if (depth == gap.end && gap.first < gap.end) {
                /* The number keeps stacks apart that differ only in what is cut. */
                fprintf(out, ";%s #%zu", allowance_describe(gap), ++cut_count);
                depth = gap.first;
            }
            fputs(depth > 0 ? ";" : "", out);
        }
        if (flame->has_base) {
            fprintf(out, " %" PRId64, stack->base_value);
        }
        fprintf(out, " %" PRId64 "\n", stack->value);
    }
    if (cut_count > 0) {
        error_warn("stacks that were too long have lost frames from their middles: %zu", cut_count);
    }
}

#include "render/stack.h"

#include "analysis/callable.h"
#include "analysis/origin.h"
#include "analysis/script.h"
#include "base/text.h"
#include "render/generated_names.h"
#include "symbols/symbolizer.h"

#include <string.h>

/* This many frames usually tell one use of a function from another, and ten findings with them
 * still fit on two screens. */
#define USUAL_FRAMES 6
/* The footnotes name at most this many bytes' worth of files that lack names. */
#define LONGEST_FOOTNOTES 4096
#define MORE_NAMES_MISSING "Names are missing in more files."
/* This is about what a frame takes in a table besides its names. */
#define LINE_BYTES 32

static const struct frame *frame_at(const struct example *example, uint32_t depth) {
    return stack_store_frame(&example->stack, depth);
}

static const char *frames_in_words(uint32_t count, const char *adjective) {
    return temp_format("%u %sframe%s", count, adjective, count == 1 ? "" : "s");
}

const char *stack_title_at(const struct example *example, uint32_t depth) {
    const struct frame *frame = frame_at(example, depth);
    /* Further out, the callable may have a frame of its own. */
    const char *callable = depth == example->depth ? callable_inlined_into(frame) : NULL;
    return callable ? temp_format("%s, inlined into %s", callable, frame->function)
                    : grouping_title(frame);
}

/* Returns the depth of what the site called. That is the way into the library if there is one,
 * whatever inline functions and templates lie between. */
static uint32_t callee_depth(const struct example *example) {
    for (uint32_t depth = example->depth; *example->library && depth-- > 0;) {
        if (frame_at(example, depth)->library == example->library) {
            return depth;
        }
    }
    return example->depth - (example->depth > 0);
}

/* Sums up the frames beneath `callee` by the named functions among them, from the outside in. */
static const char *describe_inside(const struct example *example, uint32_t callee) {
    const char *outermost = NULL;
    const char *innermost = NULL;
    for (uint32_t depth = 0; depth < callee; depth++) {
        const struct frame *frame = frame_at(example, depth);
        if (!origin_lacks_name(frame)) {
            innermost = innermost ? innermost : frame->function;
            outermost = frame->function;
        }
    }
    const char *names = !innermost ? " without names"
                        : innermost == outermost
                            ? temp_format(", through %s", innermost)
                            : temp_format(", through %s and %s", outermost, innermost);
    return temp_format("inside %s: %s%s", text_base_name(frame_at(example, callee)->library),
                       frames_in_words(callee, ""), names);
}

static void write_frames(FILE *out, const struct example *example, uint32_t first, uint32_t end) {
    for (uint32_t depth = first; depth < end; depth++) {
        fprintf(out, "%s\n", stack_title_at(example, depth));
    }
}

static void write_remainder(FILE *out, uint32_t count) {
    if (count > 0) {
        fprintf(out, "and %s; --depth 0 shows all\n", frames_in_words(count, "more "));
    }
}

static const char *title_with_library(const struct frame *frame) {
    return *frame->file || script_has(frame) || origin_lacks_name(frame)
               ? grouping_title(frame)
               : temp_format("%s  in %s", frame->function, text_base_name(frame->library));
}

static bool tells_little(const struct frame *frame) {
    return symbolizer_is_runtime(frame->library) || origin_lacks_name(frame);
}

/* Beneath a script's line, two frames tell most: the one that allocated, and what the line called.
 */
static void write_beneath_script(FILE *out, const struct example *example) {
    uint32_t end = example->depth;
    uint32_t first = 0;
    while (first + 1 < end && tells_little(frame_at(example, first))) {
        first++;
    }
    for (uint32_t depth = first; depth < end; depth++) {
        if (depth == first + 1 && end - first > 3) {
            fprintf(out, "%s\n", frames_in_words(end - first - 2, "more "));
            depth = end - 1;
        }
        fprintf(out, "%s\n", title_with_library(frame_at(example, depth)));
    }
}

static void write_usual(FILE *out, const struct example *example) {
    bool is_script = script_has(frame_at(example, example->depth));
    uint32_t first = callee_depth(example);
    if (*example->library && first > 0) {
        fprintf(out, "%s\n", describe_inside(example, first));
    }
    if (is_script) {
        write_beneath_script(out, example);
    } else {
        write_frames(out, example, first, first + (first < example->depth));
    }
    /* What calls main is the same in every program. */
    uint32_t end = example->depth + 1;
    while (end < example->stack.depth &&
           strcmp(frame_at(example, end - 1)->function, "main") != 0) {
        end++;
    }
    /* So is what starts a script. */
    while (is_script && end > example->depth + 1 && !script_has(frame_at(example, end - 1))) {
        end--;
    }
    uint32_t limit = example->depth + USUAL_FRAMES - (first < example->depth);
    write_frames(out, example, example->depth, end < limit ? end : limit);
    write_remainder(out, end > limit ? end - limit : 0);
}

struct stack stack_asked_for(const struct example *example, uint32_t *first) {
    uint32_t whole = example->stack.depth;
    uint32_t count = example->stack.view->shown_depth;
    count = count < whole ? count : whole;
    *first = example->depth < whole - count ? example->depth : whole - count;
    return (struct stack){example->stack.view, example->stack.frames + *first, count};
}

static void write_asked_for(FILE *out, const struct example *example,
                            const struct allowance *allowance) {
    uint32_t first;
    struct stack part = stack_asked_for(example, &first);
    struct gap gap = allowance_gap(allowance, &part);
    write_frames(out, example, first, first + gap.first);
    if (gap.first < gap.end) {
        fprintf(out, "%s\n", allowance_describe(gap));
    }
    write_frames(out, example, first + gap.end, first + part.depth);
    write_remainder(out, example->stack.depth - first - part.depth);
}

static void fill(struct table_row *row, const struct allowance *allowance) {
    const struct example *example = row->example;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        memory_exhausted();
    }
    if (example->stack.view->shown_depth > 0) {
        write_asked_for(out, example, allowance);
    } else {
        write_usual(out, example);
    }
    if (fclose(out) != 0) {
        memory_exhausted();
    }
    row->stack = temp_copy(text);
    free(text);
}

const char *stack_missing_names(const struct example *example) {
    const char *generated = generated_names_advise(example);
    if (generated) {
        return generated;
    }
    if (callable_inlined_into(frame_at(example, example->depth))) {
        return "Build with -g to see the source lines of lambdas and closures.";
    }
    for (uint32_t depth = example->depth + 1; depth-- > 0;) {
        const struct frame *frame = frame_at(example, depth);
        if (!origin_lacks_name(frame) || symbolizer_is_runtime(frame->library)) {
            continue;
        }
        const char *name = text_base_name(frame->library);
        return origin_is_packaged(frame->library)
                   ? temp_format("Names are missing in %s. Install its debug package (-dbgsym or "
                                 "-debuginfo).",
                                 name)
                   : temp_format("Names are missing in %s. Point --debug-dir at its debug package "
                                 "or an unstripped copy.",
                                 name);
    }
    return EMPTY_STRING;
}

static void note_missing_names(struct table *table, const struct example *example) {
    const char *sentence = stack_missing_names(example);
    const char *earlier = table->footnotes ? table->footnotes : EMPTY_STRING;
    if (strlen(earlier) > LONGEST_FOOTNOTES && !strstr(earlier, sentence)) {
        sentence = MORE_NAMES_MISSING;
    }
    if (!strstr(earlier, sentence)) {
        table_add_line(&table->footnotes, sentence);
    }
}

static size_t size_in_table(const struct frame *frame) {
    return LINE_BYTES + strlen(frame->function) + strlen(text_base_name(frame->file));
}

void stack_fill_all(struct table *table) {
    struct allowance allowance = {.size_of = size_in_table};
    FOR_EACH (row, table->rows) {
        if (row->example) {
            struct stack part = stack_asked_for(row->example, &(uint32_t){0});
            allowance_add(&allowance, &part);
        }
    }
    allowance_settle(&allowance);
    FOR_EACH (row, table->rows) {
        if (row->example) {
            fill(row, &allowance);
            note_missing_names(table, row->example);
        }
    }
}

struct stack stack_for_json(const struct example *example) {
    struct stack stack = example->stack;
    uint32_t asked = stack.view->shown_depth;
    stack.depth = asked > 0 && asked < stack.depth ? asked : stack.depth;
    return stack;
}

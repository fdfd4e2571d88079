#include "page/page_stack.h"

#include "base/text.h"
#include "page/markup.h"
#include "render/stack.h"

#include <inttypes.h>
#include <string.h>

#define CONTEXT_LINES 2
#define NEAREST_CALLERS 3
/* A page's stacks share this many bytes, or the second amount if --depth says how much to show. One
 * stack takes a fraction of what is left, so the findings at the top get the most. */
#define USUAL_BYTES ((size_t)2 << 20)
#define ASKED_FOR_BYTES ((size_t)16 << 20)
#define FRACTION 16
#define LEAST_FOR_A_STACK 1024
/* This is about what a frame takes besides its names. */
#define ITEM_BYTES 40

static size_t size_in_page(const struct frame *frame) {
    return ITEM_BYTES + strlen(frame->function) + strlen(text_base_name(frame->file));
}

static const char *line_of(const struct page *page, const struct frame *frame) {
    if (!page->options->sources) {
        return NULL;
    }
    struct source_file file = source_find(page->options->sources, frame->file);
    const char *line = source_line(&file, frame->line);
    return line ? line + strspn(line, " ") : NULL;
}

static void write_frames(struct page *page, const struct example *example, uint32_t first,
                         uint32_t end, bool quotes) {
    for (uint32_t depth = first; depth < end; depth++) {
        const struct frame *frame = stack_store_frame(&example->stack, depth);
        const char *line = quotes ? line_of(page, frame) : NULL;
        fprintf(page->out, "<li%s>%s%s%s%s</li>", depth == example->depth ? " class=\"site\"" : "",
                markup_text(stack_title_at(example, depth)), line ? "<q>" : "",
                line ? markup_text(line) : "", line ? "</q>" : "");
        page->stack_bytes += size_in_page(frame) + (line ? strlen(line) : 0);
    }
}

static struct gap gap_of(const struct page *page, const struct stack *stack) {
    size_t all = stack->view->shown_depth > 0 ? ASKED_FOR_BYTES : USUAL_BYTES;
    size_t share = all > page->stack_bytes ? (all - page->stack_bytes) / FRACTION : 0;
    return allowance_gap(&(struct allowance){size_in_page, .per_stack = share + LEAST_FOR_A_STACK},
                         stack);
}

void page_stack_write(struct page *page, const struct example *example, const char *type,
                      bool quotes) {
    uint32_t first = 0;
    struct stack part =
        example->stack.view->shown_depth > 0 ? stack_asked_for(example, &first) : example->stack;
    struct gap gap = gap_of(page, &part);
    uint32_t shown = part.depth - (gap.end - gap.first);
    uint32_t whole = example->stack.depth;
    fprintf(page->out, "<div class=\"stack\"><details><summary>Stack, %s%u frame%s</summary><ol>",
            shown < whole ? temp_format("%u of ", shown) : "", whole, whole == 1 ? "" : "s");
    write_frames(page, example, first, first + gap.first, quotes);
    if (gap.first < gap.end) {
        fprintf(page->out, "<li>%s</li>", allowance_describe(gap));
    }
    write_frames(page, example, first + gap.end, first + part.depth, quotes);
    fputs("</ol>", page->out);
    const char *missing = stack_missing_names(example);
    if (*missing) {
        markup_paragraph(page->out, STYLE_FAINT, "%s", missing);
    }
    fputs("</details>", page->out);
    if (type) {
        fprintf(page->out, "<a %s>Show in the flame graph</a>",
                page_flame_link(page, example, type));
    }
    fputs("</div>\n", page->out);
}

void page_stack_write_callers(const struct page *page, const struct example *example) {
    const struct stack *stack = &example->stack;
    uint32_t depth = example->depth + 1;
    /* What calls main is the same in every program. */
    for (; depth < stack->depth && depth <= example->depth + NEAREST_CALLERS &&
           strcmp(stack_store_frame(stack, depth - 1)->function, "main") != 0;
         depth++) {
        fprintf(page->out, "%s <code>%s</code>",
                depth == example->depth + 1 ? "<p class=\"callers\">Called from" : ", from",
                markup_text(stack_store_frame(stack, depth)->function));
    }
    fputs(depth > example->depth + 1 ? "</p>\n" : "", page->out);
}

void page_stack_write_source(struct page *page, const struct example *example) {
    const struct frame *frame = stack_store_frame(&example->stack, example->depth);
    if (!line_of(page, frame)) {
        return;
    }
    struct source_file file = source_find(page->options->sources, frame->file);
    fprintf(
        page->out, "<figure class=\"source\"><figcaption>%s%s</figcaption><ol>",
        markup_text(temp_printable(file.path)),
        page->time > 0 && file.modified > page->time
            ? " <b class=\"doubtful\">is newer than the profile, so its lines may have moved</b>"
            : "");
    for (int64_t number = frame->line - CONTEXT_LINES; number <= frame->line + CONTEXT_LINES;
         number++) {
        const char *line = source_line(&file, number);
        if (line) {
            fprintf(page->out, "<li value=\"%" PRId64 "\"%s>%s</li>", number,
                    number == frame->line ? " class=\"site\"" : "", markup_text(line));
        }
    }
    fputs("</ol></figure>\n", page->out);
}

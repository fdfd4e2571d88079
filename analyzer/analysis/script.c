#include "analysis/script.h"

#include "base/text.h"

#define PACKAGE_FILES "/(site|dist)-packages/|[.](egg|whl)/|/node_modules/"
#define STANDARD_FILES "/lib(64)?/python3[.]?[0-9]+t?([.]zip)?/"
#define RUNTIME_FUNCTIONS                                                                          \
    "^[^ ]+ (java|javax|jdk|sun|com[.]sun)[.]|\\[(System|Microsoft)[.][^]]*\\] [^ ]*::"
/* V8's and HotSpot's own pieces of code have no file, and are not named like this. */
#define METHODS "^[^ :]+ .*[(].*[)]"
#define INTERPRETER_FILES "(^|/)(lib)?python[0-9.]*[dt]?([.]so[0-9.]*)?$"
#define INTERPRETER_FUNCTIONS "^_?Py[A-Za-z]*_"

static bool is_of(const struct frame *frame, const char *library) {
    return strcmp(frame->library, library) == 0;
}

static bool is_in_package(const struct view *view, const struct frame *frame) {
    static struct pattern packages;
    return pattern_recall(view->memo, &packages, PACKAGE_FILES, frame->file);
}

static enum script_rank rank_python(const struct view *view, const struct frame *frame) {
    static struct pattern standard;
    const char *directory_end = strrchr(frame->file, '/');
    if (frame->file[0] == '<') {
        return text_after_prefix(frame->file, "<frozen ") ? SCRIPT_RUNTIME : SCRIPT_FILELESS;
    }
    if (is_in_package(view, frame)) {
        return SCRIPT_PACKAGE;
    }
    if (pattern_recall(view->memo, &standard, STANDARD_FILES, frame->file)) {
        return SCRIPT_STANDARD;
    }
    return directory_end && directory_end - frame->file >= 3 &&
                   text_after_prefix(directory_end - 3, "bin/") &&
                   strcmp(frame->function, "<module>") == 0 && !strchr(directory_end, '.')
               ? SCRIPT_LAUNCHER
               : SCRIPT_USER;
}

static enum script_rank rank_generated(const struct view *view, const struct frame *frame) {
    static struct pattern runtime;
    static struct pattern methods;
    if (*frame->file) {
        return text_after_prefix(frame->file, "node:") ? SCRIPT_RUNTIME
               : is_in_package(view, frame)            ? SCRIPT_PACKAGE
                                                       : SCRIPT_USER;
    }
    return pattern_recall(view->memo, &methods, METHODS, frame->function) &&
                   !pattern_recall(view->memo, &runtime, RUNTIME_FUNCTIONS, frame->function)
               ? SCRIPT_USER
               : SCRIPT_RUNTIME;
}

bool script_has(const struct frame *frame) {
    return is_of(frame, VIEW_PYTHON) || is_of(frame, GENERATED_CODE);
}

enum script_rank script_rank(const struct view *view, const struct frame *frame) {
    return is_of(frame, VIEW_PYTHON)      ? rank_python(view, frame)
           : is_of(frame, GENERATED_CODE) ? rank_generated(view, frame)
                                          : SCRIPT_NOT;
}

/* Python's tracebacks leave out the machinery of imports too. A program that has the interpreter
 * linked into it keeps its own frames. */
static bool is_interpreter(const struct view *view, const struct frame *frame,
                           const char *program) {
    static struct pattern files;
    static struct pattern functions;
    /* Under -X perf, the interpreter puts generated code before each call, and names it so. */
    bool is_trampoline = is_of(frame, GENERATED_CODE) && text_after_prefix(frame->function, "py::");
    return is_trampoline || text_after_prefix(frame->file, "<frozen importlib._bootstrap") ||
           pattern_recall(view->memo, &files, INTERPRETER_FILES, frame->library) ||
           (frame->library == program &&
            pattern_recall(view->memo, &functions, INTERPRETER_FUNCTIONS, frame->function));
}

void script_hide_interpreter(struct view *view) {
    const char *python = string_pool_find(view->strings, VIEW_PYTHON);
    if (!python || view->profile->mappings.count == 0) {
        return;
    }
    const char *program =
        string_pool_find(view->strings, temp_printable(view->profile->mappings.items[0].path));
    bool *is_hidden = NEW(bool, view->frames.count);
    for (size_t i = 0; i < view->frames.count; i++) {
        is_hidden[i] = is_interpreter(view, &view->frames.items[i], program);
    }
    FOR_EACH (row, view->rows) {
        uint32_t *frames = view->stacks.items + (row->frames - view->stacks.items);
        uint32_t depth = row->depth;
        bool has_python = false;
        for (uint32_t i = 0; i < depth && !has_python; i++) {
            has_python = view->frames.items[frames[i]].library == python && !is_hidden[frames[i]];
        }
        row->depth = has_python ? 0 : depth;
        for (uint32_t i = 0; has_python && i < depth; i++) {
            if (!is_hidden[frames[i]]) {
                uint32_t shown = frames[i];
                frames[i] = frames[row->depth];
                frames[row->depth++] = shown;
            }
        }
        row->hidden_depth = depth - row->depth;
    }
    free(is_hidden);
}

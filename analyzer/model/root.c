#include "model/root.h"

#include "base/text.h"
#include "support/temp.h"

static const struct kind {
    const char *prefix;
    const char *before_name, *without_name;
    bool is_variable;
} KINDS[] = {
    {"global ", "the global", "a global", true},
    {"data ", "a global with no symbol in", "a global"},
    {"thread_local ", "the thread-local", "thread-local data", true},
    {"stack ", "the stack of thread", "a thread's stack"},
    {"registers ", "the registers of thread", "a thread's registers"},
    {"memory ", "the mapping", "memory that the program has mapped"},
    {"epoll ", "", "an epoll set"},
};

static const char *spell(const char *root, bool is_brief) {
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        const char *name = text_after_prefix(root, KINDS[i].prefix);
        if (name && *name) {
            name = temp_printable(name);
            return is_brief && KINDS[i].is_variable
                       ? name
                       : temp_format("%s `%s`", KINDS[i].before_name, name);
        }
        if (name) {
            return KINDS[i].without_name;
        }
    }
    return temp_printable(root);
}

const char *root_describe(const char *root) {
    return spell(root, false);
}

const char *root_name(const char *root) {
    return spell(root, true);
}

#include "analysis/callable.h"

#include "symbols/demangle.h"

#include <string.h>

/* What std::thread, std::async and std::function call through, in libstdc++ and in libc++. */
#define CXX_CALLERS                                                                                \
    "^std::.*(_State_impl::_M_run|_Function_handler::_M_invoke|__thread_proxy|"                    \
    "__func::operator[(][)])([.].*)?$"
#define RUST_CALLER "^std::.*::__rust_begin_short_backtrace"

/* Returns the template argument that `inside` points into. */
static const char *argument_around(const char *name, const char *inside) {
    const char *start = inside;
    for (int depth = 0; start > name && (depth > 0 || !strchr("<,(", start[-1])); start--) {
        depth += (strchr(">)}", start[-1]) != NULL) - (strchr("<({", start[-1]) != NULL);
    }
    start += *start == ' ';
    const char *end = inside;
    for (int depth = 0; *end && (depth > 0 || !strchr(">,)", *end)); end++) {
        depth += (strchr("<({", *end) != NULL) - (strchr(">)}", *end) != NULL);
    }
    while (end > start && end[-1] == ' ') {
        end--;
    }
    return temp_copy_bytes(start, (size_t)(end - start));
}

/* The callable's type is among the template arguments. It is a lambda as gcc or clang spells one,
 * or else the first member of the tuple in which a thread keeps it with its arguments. */
static const char *cxx_callable(const char *symbol) {
    static const char tuple[] = "std::tuple<";
    const char *name = demangle_full(symbol);
    const char *inside = strstr(name, "{lambda(");
    inside = inside ? inside : strstr(name, "$_");
    if (!inside && strstr(name, "_State_impl<") && strstr(name, tuple)) {
        inside = strstr(name, tuple) + strlen(tuple);
    }
    const char *callable = inside ? argument_around(name, inside) : EMPTY_STRING;
    /* A function that is called through a pointer has a frame of its own. */
    bool is_pointer = !strstr(callable, "{lambda(") && strstr(callable, "*)");
    bool is_standard = strncmp(callable, "std::", strlen("std::")) == 0;
    return *callable && !is_pointer && !is_standard ? temp_bounded(callable) : NULL;
}

const char *callable_inlined_into(const struct frame *frame) {
    static struct pattern cxx_callers;
    static struct pattern rust_caller;
    if (*frame->file || strncmp(frame->function, "std::", strlen("std::")) != 0) {
        return NULL;
    }
    if (pattern_matches_constant(&cxx_callers, CXX_CALLERS, frame->function)) {
        return cxx_callable(frame->symbol);
    }
    /* Rust's usual symbols leave the closure's type out. */
    return pattern_matches_constant(&rust_caller, RUST_CALLER, frame->function)
               ? "{closure passed to thread::spawn}"
               : NULL;
}

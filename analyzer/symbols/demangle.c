#include "symbols/demangle.h"

#include "support/temp.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <ctype.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define LONGEST_SYMBOL 4096
/* Back-references let a short symbol stand for a name of any length. */
#define LONGEST_NAME 32768

struct output {
    char text[LONGEST_NAME];
    size_t length;
    jmp_buf overflow;
};

static void append(const char *text, size_t length, void *context) {
    struct output *output = context;
    if (length >= sizeof output->text - output->length) {
        longjmp(output->overflow, 1);
    }
    memcpy(output->text + output->length, length > 0 ? text : "", length);
    output->text[output->length += length] = '\0';
}

enum language { NOT_MANGLED, CXX, RUST };

static enum language run_demanglers(const char *symbol, int options, struct output *output) {
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
        strlen(symbol) > LONGEST_SYMBOL) {
        return NOT_MANGLED;
    }
    if (setjmp(output->overflow) != 0) {
        return NOT_MANGLED;
    }
    /* Rust's older symbols are valid C++ too, so Rust's demangler goes first. */
    output->length = 0;
    if (rust_demangle_callback(symbol, 0, append, output) && output->length > 0) {
        return RUST;
    }
    output->length = 0;
    return cplus_demangle_v3_callback(symbol, options | DMGL_NO_RECURSE_LIMIT, append, output) &&
                   output->length > 0
               ? CXX
               : NOT_MANGLED;
}

/* Returns the length of the bracketed group at `text`, or 0 if it never closes. */
static size_t group_length(const char *text, char open, char close) {
    size_t depth = 0;
    for (size_t i = 0; text[i]; i++) {
        depth += text[i] == open;
        if (text[i] == close && text[i - 1] != '-' && --depth == 0) {
            return i + 1;
        }
    }
    return 0;
}

/* Returns how many bytes at `text` must be kept although they have brackets. */
static size_t protected_length(const char *text) {
    static const char *const words[] = {"(anonymous namespace)", "operator()", "operator<=>",
                                        "operator<<", "operator<"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strncmp(text, words[i], strlen(words[i])) == 0) {
            return strlen(words[i]);
        }
    }
    return *text == '{' ? group_length(text, '{', '}') : 0;
}

/* Removes template arguments, and the parameters of a function that encloses a lambda. */
static void remove_arguments(char *text) {
    char *end = text;
    for (const char *next = text; *next;) {
        size_t skipped = *next == '<' ? group_length(next, '<', '>')
                         : *next == '(' && next != text && next[-1] != ':'
                             ? group_length(next, '(', ')')
                             : 0;
        size_t kept = protected_length(next);
        if (kept == 0 && skipped > 0) {
            next += skipped;
            next += strncmp(next, " const::", 8) == 0 ? 6 : 0;
            continue;
        }
        for (kept += kept == 0; kept > 0; kept--) {
            *end++ = *next++;
        }
    }
    while (end > text && end[-1] == ' ') {
        end--;
    }
    *end = '\0';
}

/* Rust's generic arguments follow a name directly or after "::". Other angle brackets hold the
 * type that a method belongs to. */
static void remove_generics(char *text) {
    char *end = text;
    for (const char *next = text; *next;) {
        bool turbofish = strncmp(next, "::<", 3) == 0 && strncmp(next, "::<impl ", 8) != 0;
        bool direct = *next == '<' && end > text && isalnum((unsigned char)end[-1]);
        size_t length = turbofish || direct ? group_length(next + 2 * turbofish, '<', '>') : 0;
        if (length > 0) {
            next += length + 2 * turbofish;
        } else {
            *end++ = *next++;
        }
    }
    *end = '\0';
}

const char *demangle_short(const char *symbol) {
    struct output output;
    enum language language = run_demanglers(symbol, DMGL_ANSI, &output);
    if (language == NOT_MANGLED) {
        return temp_printable(symbol);
    }
    (language == CXX ? remove_arguments : remove_generics)(output.text);
    return temp_printable(output.text[0] ? output.text : symbol);
}

const char *demangle_full(const char *symbol) {
    struct output output;
    bool mangled = run_demanglers(symbol, DMGL_ANSI | DMGL_PARAMS, &output) != NOT_MANGLED;
    return temp_escaped(mangled ? output.text : symbol);
}

static bool starts_suffix(const char *dot) {
    static const char *const words[] = {"isra",        "constprop", "part",     "cold",
                                        "llvm",        "clone",     "lto_priv", "localalias",
                                        "specialized", "__uniq"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if (strncmp(dot + 1, words[i], length) == 0) {
            const char *rest = dot + 1 + length;
            return !*rest ||
                   (*rest == '.' && (isdigit((unsigned char)rest[1]) || starts_suffix(rest)));
        }
    }
    return false;
}

/* A lambda's number changes with those before it, and an inlined one has no parameters either. */
static const char *with_plain_lambdas(const char *name) {
    static const char opening[] = "{lambda(";
    char text[LONGEST_NAME];
    char *end = text;
    if (!strstr(name, opening) || strlen(name) >= sizeof text) {
        return name;
    }
    for (const char *next = name; *next;) {
        size_t length =
            strncmp(next, opening, strlen(opening)) == 0 ? group_length(next, '{', '}') : 0;
        if (length > 0) {
            end = stpcpy(end, "{lambda}");
            next += length;
        } else {
            *end++ = *next++;
        }
    }
    return temp_copy_bytes(text, (size_t)(end - text));
}

const char *demangle_portable(const char *symbol) {
    const char *dot = strlen(symbol) <= LONGEST_SYMBOL ? strchr(symbol, '.') : NULL;
    while (dot && (dot == symbol || !starts_suffix(dot))) {
        dot = strchr(dot + 1, '.');
    }
    return with_plain_lambdas(
        demangle_short(dot ? temp_copy_bytes(symbol, (size_t)(dot - symbol)) : symbol));
}

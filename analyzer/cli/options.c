#include "cli/options.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "support/temp.h"
#include "support/terminal.h"

#include <string.h>

static const struct {
    const char *name;
    const char *value; /* NULL for a switch */
    const char *help;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_OUTPUT] = {"o", "FILE", "the file to write"},
    [OPTION_FOR] = {"for", "TIME", "stop after this long, such as 30s"},
    [OPTION_HZ] = {"hz", "N", "samples a second of each thread, in place of 99"},
    [OPTION_WALL] = {"wall", NULL, "count the time that threads wait too"},
    [OPTION_EVENT] = {"event", "EVENT", "sample page-faults, cycles or another perf event"},
    [OPTION_RATE] = {"rate", "SIZE", "mean bytes between samples; 1 is exact"},
    [OPTION_OUT] = {"out", "PATH", "the profile's file or directory"},
    [OPTION_EVERY] = {"every", "TIME", "take a profile this often, such as 10s"},
    [OPTION_KEEP] = {"keep", "N", "keep only the last N of each process"},
    [OPTION_HTTP] = {"http", "ADDR", "listen on this HOST:PORT, or port of 127.0.0.1"},
    [OPTION_WATCH] = {"watch", NULL, "show a live view in the terminal"},
    [OPTION_LOG] = {"log", "FILE", "with --watch, where the program's output goes"},
    [OPTION_LEAK_CHECK] = {"leak-check", NULL, "fail if a process ends with unreachable blocks"},
    [OPTION_ERROR_EXITCODE] = {"error-exitcode", "N", "the status for leaks, in place of 23"},
    [OPTION_WRITE_SUPPRESSIONS] = {"write-suppressions", "FILE",
                                   "write patterns for the leaks found"},
    [OPTION_CUM] = {"cum", NULL, "sort by the value that includes callees"},
    [OPTION_BY] = {"by", "WHAT", "function, line, file, library, thread, pool or state"},
    [OPTION_SOURCE_DIR] = {"source-dir", "DIR", "look for source files here"},
    [OPTION_NO_SOURCE] = {"no-source", NULL, "quote no source lines"},
    [OPTION_SUPPRESSIONS] = {"suppressions", "FILE",
                             "leave out stacks that match its leak:PATTERN lines"},
    [OPTION_FAIL] = {"fail", NULL, "exit with 1 if a site grows, or a block is lost"},
    [OPTION_NORMALIZE] = {"normalize", NULL, "compare shares, not amounts"},
    [OPTION_BASE] = {"base", "OLD", "the profile to compare with"},
    [OPTION_FOLDED] = {"folded", NULL, "write folded stacks, not SVG"},
    [OPTION_INVERT] = {"invert", NULL, "put the innermost frames first"},
    [OPTION_HEAP_ONLY] = {"heap-only", NULL, "leave out mapped_space, for go tool pprof -base"},
    [OPTION_MAX_INUSE] = {"max-inuse", "SIZE", "budget for live bytes, such as 200M"},
    [OPTION_MAX_PEAK] = {"max-peak", "SIZE", "budget for the peak; needs HEAPPROF_RATE=1"},
    [OPTION_MAX_ALLOCS] = {"max-allocs", "N", "budget for the number of allocations, such as 2.5M"},
    [OPTION_MAX_MAPPED] = {"max-mapped", "SIZE", "budget for mappings and the stacks of threads"},
    [OPTION_MAX_INCREASE] = {"max-increase", "10%",
                             "budget for the rise over --base; or an amount"},
    [OPTION_MAX_UNREACHABLE] = {"max-unreachable", "SIZE", "budget for lost bytes; needs a scan"},
    [OPTION_MAX_PAUSE] = {"max-pause", "TIME", "give up rather than pause the process for longer"},
    [OPTION_TREE] = {"tree", NULL, "take in descendants that lack the library too"},
    [OPTION_BLAME] = {"blame", NULL, "look through wrappers and libraries, as leaks does"},
    [OPTION_WRAPPER] = {"wrapper", "REGEX", "blame the callers of these functions"},
    [OPTION_HIDE] = {"hide", "REGEX", "take matching frames out of their stacks"},
    [OPTION_SHOW_INTERPRETER] = {"show-interpreter", NULL,
                                 "keep CPython's own frames beside Python's"},
    [OPTION_DEPTH] = {"depth", "N", "show this many frames of each stack; 0 for all"},
    [OPTION_SAMPLE_INDEX] = {"sample-index", "NAME", "the sample type, such as alloc_objects"},
    [OPTION_FOCUS] = {"focus", "REGEX", "only stacks with a matching function or file"},
    [OPTION_IGNORE] = {"ignore", "REGEX", "only stacks without one"},
    [OPTION_LIMIT] = {"n", "N", "show this many; 0 for all"},
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_DEBUG_DIR] = {"debug-dir", "DIR", "look for programs and debug files here"},
    [OPTION_SYSROOT] = {"sysroot", "DIR", "the profiled machine's files are under this"},
    [OPTION_NO_SYMBOLIZE] = {"no-symbolize", NULL, "use only the names in the profile"},
    [OPTION_HELP] = {"help", NULL, "show this"},
};

const char *options_name(enum option option) {
    return OPTIONS[option].name;
}

static const char *dashes(enum option option) {
    return OPTIONS[option].name[1] ? "--" : "-";
}

/* An underscore counts as a dash, because pprof's users write -sample_index. */
static bool is_spelling_of(const char *word, size_t length, const char *name) {
    for (size_t i = 0; i < length; i++) {
        if (word[i] != name[i] && !(word[i] == '_' && name[i] == '-')) {
            return false;
        }
    }
    return name[length] == '\0';
}

static bool takes(const struct verb *verb, unsigned option) {
    return (verb->options | WITH(HELP)) >> option & 1;
}

/* Sets `value` if the word has one attached. Returns OPTION_COUNT if there is no such option. */
static enum option identify(const struct verb *verb, const char *word, const char **value) {
    word += word[1] == '-' ? 2 : 1;
    word = strcmp(word, "h") == 0 ? "help" : word;
    size_t length = strcspn(word, "=");
    *value = word[length] ? word + length + 1 : NULL;
    for (unsigned option = 0; option < OPTION_COUNT; option++) {
        if (takes(verb, option) && is_spelling_of(word, length, OPTIONS[option].name)) {
            return option;
        }
    }
    if (takes(verb, OPTION_LIMIT) && word[0] == 'n' && word[1] >= '0' && word[1] <= '9') {
        *value = word + 1;
        return OPTION_LIMIT;
    }
    return OPTION_COUNT;
}

static bool parse_option(struct request *request, char ***words) {
    const char *word = **words;
    const char *value;
    enum option option = identify(request->verb, word, &value);
    if (option == OPTION_COUNT) {
        return FAIL("%s has no option %s", request->verb->name, word);
    }
    if (!OPTIONS[option].value && value) {
        return FAIL("%s%s takes no value", dashes(option), OPTIONS[option].name);
    }
    if (OPTIONS[option].value && !value && !(value = *++*words)) {
        return FAIL("%s needs a value: %s", word, OPTIONS[option].help);
    }
    VECTOR_PUSH(request->values[option], value ? value : "");
    return true;
}

static bool parse_words(struct request *request, char **words) {
    const struct verb *verb = request->verb;
    for (bool only_operands = false; *words; words++) {
        if (only_operands || (*words)[0] != '-' || (*words)[1] == '\0') {
            bool is_pid = verb->takes_pid_instead && !only_operands &&
                          (*words)[strspn(*words, "0123456789")] == '\0';
            request->has_command |= verb->takes_command && request->operands.count == 0 && !is_pid;
            VECTOR_PUSH(request->operands, *words);
            only_operands |= request->has_command;
        } else if (strcmp(*words, "--") == 0) {
            only_operands = true;
        } else if (!parse_option(request, &words)) {
            return false;
        }
    }
    VECTOR_PUSH(request->operands, NULL);
    size_t count = --request->operands.count;
    return options_value(request, OPTION_HELP) ||
           (count >= verb->fewest_operands && count <= verb->most_operands) ||
           FAIL("%s takes %s", verb->name, verb->operands);
}

bool options_parse(struct request *request, const struct verb *verb, char **words) {
    *request = (struct request){.verb = verb};
    return parse_words(request, words) ||
           FAIL("%s. See heapprof %s --help.", error_text(), verb->name);
}

void options_free(struct request *request) {
    free(request->operands.items);
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        free(request->values[i].items);
    }
}

void options_print_help(const struct verb *verb) {
    printf("Usage: heapprof %s [OPTIONS] %s\n\n", verb->name, verb->operands);
    terminal_paragraph(STYLE_PLAIN, "%s", verb->details);
    puts("\nOptions:");
    for (unsigned option = 0; option < OPTION_COUNT; option++) {
        if (takes(verb, option)) {
            const char *value = OPTIONS[option].value;
            printf("  %-21s %s\n",
                   temp_format("%s%s %s", dashes(option), OPTIONS[option].name, value ? value : ""),
                   OPTIONS[option].help);
        }
    }
    printf("\nExample:\n  heapprof %s %s\n", verb->name, verb->example);
}

const char *options_value(const struct request *request, enum option option) {
    const word_vector *values = &request->values[option];
    return values->count > 0 ? values->items[values->count - 1] : NULL;
}

bool options_limit(const struct request *request, size_t usual, size_t *limit) {
    const char *text = options_value(request, OPTION_LIMIT);
    uint64_t count = options_value(request, OPTION_JSON) ? 0 : usual;
    if (text && !quantity_parse_count(text, &count)) {
        return FAIL("-n takes a whole number, not '%s'", text);
    }
    *limit = count > 0 ? count : SIZE_MAX;
    return true;
}

bool options_duration(const struct request *request, enum option option, uint64_t *nanoseconds) {
    const char *text = options_value(request, option);
    return !text || (quantity_parse_duration(text, nanoseconds) && *nanoseconds > 0) ||
           FAIL("--%s takes a time such as 200ms, 30s or 5m, not '%s'", OPTIONS[option].name, text);
}

bool options_period(const struct request *request, uint64_t *nanoseconds) {
    const char *text = options_value(request, OPTION_EVERY);
    return !text ||
           (quantity_parse_duration(text, nanoseconds) && *nanoseconds >= CLOCK_MILLISECOND &&
            *nanoseconds <= INT64_MAX) ||
           FAIL("--every takes a time such as 10s or 5m, not '%s'", text);
}

#include "runtime/settings.h"

#include "base/frame.h"
#include "base/quantity.h"
#include "base/system.h"
#include "base/text.h"
#include "dump/dump_files.h"
#include "dump/output.h"
#include "dump/run_directory.h"
#include "ledger/ledger.h"
#include "sample/weight.h"

#include <signal.h>
#include <string.h>

#define PREFIX "HEAPPROF_"

struct settings settings;

static bool parse_rate(const char *text) {
    uint64_t rate;
    if (!quantity_parse_size(text, &rate) || rate > WEIGHT_LARGEST_RATE) {
        return false;
    }
    settings.rate = (uint32_t)rate;
    return true;
}

/* The default is told from the same words in the environment by its address. */
static const char DEFAULT_OUT[] = DUMP_FILES_DEFAULT;
static bool out_is_default;

static bool parse_out(const char *text) {
    out_is_default = text == DEFAULT_OUT;
    if (out_is_default) {
        static char path[PATH_MAX + sizeof DEFAULT_OUT];
        run_directory_inherit();
        text_format(path, sizeof path, "%s%s", run_directory_path(), text);
        text = path;
    }
    return dump_files_resolve(settings.out, text);
}

static int signal_number(const char *text) {
    uint64_t number = 0;
    if (quantity_parse_count(text, &number)) {
        return number < NSIG ? (int)number : -1;
    }
    const char *name = text_after_prefix(text, "SIG") ? text + 3 : text;
    const char *rest;
    if ((rest = text_after_prefix(name, "RTMIN")) &&
        (!*rest || (*rest == '+' && quantity_parse_count(rest + 1, &number) && number < NSIG))) {
        return SIGRTMIN + (int)number;
    }
    if ((rest = text_after_prefix(name, "RTMAX")) &&
        (!*rest || (*rest == '-' && quantity_parse_count(rest + 1, &number) &&
                    number <= (uint64_t)(SIGRTMAX - SIGRTMIN)))) {
        return SIGRTMAX - (int)number;
    }
    /* The names are in order of signal number, which is the same on both processors. sigabbrev_np
     * would need glibc 2.32. */
    static const char names[][7] = {
        "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
        "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
        "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
    _Static_assert(COUNT_OF(names) == SIGSYS, "signals are numbered otherwise here");
    for (int signal = 1; signal <= SIGSYS; signal++) {
        if (text_same_word(name, names[signal - 1])) {
            return signal;
        }
    }
    return -1;
}

static bool is_off(const char *text) {
    bool on;
    return text_same_word(text, "none") || (quantity_parse_switch(text, &on) && !on);
}

static bool parse_signal(const char *text) {
    /* These cannot be caught, or report a crash that must stay one. */
    static const int unfit[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,
                                SIGFPE,  SIGABRT, SIGTRAP, SIGSYS};
    int signal = is_off(text) ? 0 : signal_number(text);
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        if (signal == unfit[i]) {
            return false;
        }
    }
    settings.signal = signal;
    /* glibc keeps the signals between these two for itself. */
    return signal >= 0 && signal <= SIGRTMAX && (signal <= SIGSYS || signal >= SIGRTMIN);
}

static bool parse_at_exit(const char *text) {
    return quantity_parse_switch(text, &settings.at_exit);
}

static bool parse_gauges(const char *text) {
    return quantity_parse_switch(text, &settings.gauges);
}

static bool parse_growth(const char *text) {
    settings.growth = 0;
    return is_off(text) || quantity_parse_size(text, &settings.growth);
}

static bool parse_interval(const char *text) {
    settings.interval = 0;
    return is_off(text) || quantity_parse_duration(text, &settings.interval);
}

static bool parse_bounded(const char *text, uint32_t least, uint32_t most, uint32_t *result) {
    uint64_t count;
    if (!quantity_parse_count(text, &count) || count < least || count > most) {
        return false;
    }
    *result = (uint32_t)count;
    return true;
}

static bool parse_keep(const char *text) {
    settings.keep = DUMP_FILES_KEEP_ALL;
    return text_same_word(text, "all") || parse_bounded(text, 0, OUTPUT_MOST_KEPT, &settings.keep);
}

static bool parse_depth(const char *text) {
    return parse_bounded(text, 1, FRAME_MAX_DEPTH, &settings.depth);
}

static bool parse_python(const char *text) {
    return python_mode_parse(text, &settings.python);
}

static bool parse_max_memory(const char *text) {
    return quantity_parse_size(text, &settings.max_memory) &&
           settings.max_memory >= LEDGER_SMALLEST_CAP;
}

static bool parse_state_directory(const char *text) {
    system_absolute_path(text, settings.state_directory, sizeof settings.state_directory);
    bool fits = strlen(settings.state_directory) + NAME_MAX < PATH_MAX;
    if (is_off(text)) {
        settings.state_directory[0] = '\0';
    }
    return fits;
}

/* A seccomp filter may come at any time and kill the process for opening a file, or for asking
 * whether there is a filter. So unless told to, samples read /proc only if they open files anyway.
 * The settings that this depends on are parsed before it. */
static bool parse_watch_resident(const char *text) {
    settings.watches_resident = settings.state_directory[0] || settings.growth || settings.interval;
    return text_same_word(text, "auto") || quantity_parse_switch(text, &settings.watches_resident);
}

static bool parse_run(const char *text) {
    return text_format(settings.run, sizeof settings.run, "%s", is_off(text) ? "" : text);
}

static bool parse_seed(const char *text) {
    settings.seeded = quantity_parse_count(text, &settings.seed);
    return settings.seeded || text_same_word(text, "random");
}

static bool parse_log(const char *text) {
    static const char *const levels[] = {
        [LOG_QUIET] = "quiet", [LOG_ERROR] = "error", [LOG_INFO] = "info", [LOG_AUTO] = "auto"};
    for (unsigned level = 0; level < COUNT_OF(levels); level++) {
        if (text_same_word(text, levels[level])) {
            settings.log = level;
            return true;
        }
    }
    return false;
}

/* A parser may leave its setting in any state when it fails: the default is parsed after it. */
static const struct variable {
    const char *name;
    bool (*parse)(const char *text);
    const char *fallback;
    const char *expected;
} VARIABLES[] = {
    /* The log comes first, so that it can report on the others. */
    {"LOG", parse_log, "auto", "quiet, error, info or auto"},
    {"RATE", parse_rate, "512K", "a size up to 2G, such as 64K; 1 is exact and 0 is off"},
    {"OUT", parse_out, DEFAULT_OUT, "a regular file or a directory, with a name of usual length"},
    {"SIGNAL", parse_signal, "USR2", "none, or a signal that is no crash, such as USR1 or RTMIN+3"},
    {"AT_EXIT", parse_at_exit, "1", "1 or 0"},
    {"GROWTH", parse_growth, "off", "a size such as 100M"},
    {"INTERVAL", parse_interval, "off", "a time such as 30s, 5m or 1h"},
    {"KEEP", parse_keep, "all", "all, or a number up to 10000"},
    {"DEPTH", parse_depth, "128", "a number from 1 to 1024"},
    {"PYTHON", parse_python, "frames", PYTHON_MODES},
    {"MAX_MEMORY", parse_max_memory, "1G", "a size of 128K or more"},
    {"GAUGES", parse_gauges, "1", "1 or 0"},
    {"STATE_DIR", parse_state_directory, "off", "a directory with a name of usual length"},
    {"WATCH_RESIDENT", parse_watch_resident, "auto", "1, 0 or auto"},
    {"RUN", parse_run, "off", "what heapprof run has put there"},
    {"SEED", parse_seed, "random", "a whole number"},
};

/* Returns what follows the equals sign if `entry` sets this variable, or NULL. */
static const char *value_in(const char *entry, const struct variable *variable) {
    size_t length = strlen(variable->name);
    const char *name = entry + strlen(PREFIX);
    return strncmp(name, variable->name, length) == 0 && name[length] == '=' ? name + length + 1
                                                                             : NULL;
}

static bool is_ours(const char *entry) {
    return entry[0] == PREFIX[0] && strncmp(entry, PREFIX, strlen(PREFIX)) == 0;
}

static void read_variable(const struct variable *variable, char *const *environment) {
    static const char spaces[] = " \t\r\n";
    /* The buffer is static, since the first malloc may come on any stack. */
    static char text[PATH_MAX];
    const char *value = NULL;
    for (; !value && *environment; environment++) {
        value = is_ours(*environment) ? value_in(*environment, variable) : NULL;
    }
    value = value ? value + strspn(value, spaces) : "";
    int length = (int)strlen(value);
    while (length > 0 && strchr(spaces, value[length - 1])) {
        length--;
    }
    bool valid = length > 0 && text_format(text, sizeof text, "%.*s", length, value) &&
                 variable->parse(text);
    if (!valid) {
        variable->parse(variable->fallback);
    }
    if (variable->parse == parse_log) {
        log_start(settings.log);
    }
    if (!valid && length > 0) {
        log_line(LOG_ERROR, PREFIX "%s=%.200s is not valid: expected %s. Using %s.", variable->name,
                 text, variable->expected, variable->fallback);
    }
}

static void report_if_unknown(const char *entry) {
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        if (value_in(entry, &VARIABLES[i])) {
            return;
        }
    }
    char names[160] = "";
    for (size_t i = 0, used = 0; i < COUNT_OF(VARIABLES); i++, used = strlen(names)) {
        text_format(names + used, sizeof names - used, "%s%s", i ? ", " : "", VARIABLES[i].name);
    }
    size_t length = strcspn(entry, "=");
    log_line(LOG_ERROR, "%.*s is not a setting and is ignored. After " PREFIX " comes one of %s.",
             length < 100 ? (int)length : 100, entry, names);
}

void settings_read(char *const *environment) {
    run_directory_start();
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        read_variable(&VARIABLES[i], environment);
    }
    /* Showing it takes a system call that a process which never dumps may be forbidden. */
    if (out_is_default && (settings.at_exit || settings.growth || settings.interval)) {
        run_directory_show();
    }
    for (; *environment; environment++) {
        if (is_ours(*environment)) {
            report_if_unknown(*environment);
        }
    }
}

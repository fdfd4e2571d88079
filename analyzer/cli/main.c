#include "base/version.h"
#include "cli/verbs.h"
#include "support/progress.h"
#include "symbols/download.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct verb *const VERBS[] = {
    &VERB_RUN,     &VERB_ATTACH, &VERB_DUMP,  &VERB_SERVE,  &VERB_WATCH, &VERB_TOP,
    &VERB_LIST,    &VERB_LEAKS,  &VERB_SCAN,  &VERB_MEMORY, &VERB_CHURN, &VERB_CPU,
    &VERB_THREADS, &VERB_DIFF,   &VERB_FLAME, &VERB_REPORT, &VERB_CHECK, &VERB_SYMBOLIZE};

static void print_overview(FILE *out) {
    fputs("Usage: heapprof VERB [OPTIONS] [FILE...]\n\n"
          "Finds the code that holds, leaks or churns a program's memory.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(VERBS); i++) {
        fprintf(out, "  %-10s %s\n", VERBS[i]->name, VERBS[i]->summary);
    }
    fputs("\nFILE is a pprof profile or folded stacks: heap.pb.gz unless you name one, and\n"
          "standard input for -. Each verb has its own --help.\n\n"
          "Example:\n  heapprof run -- ./app\n  heapprof leaks\n",
          out);
}

static enum status run_verb(const char *name, char **words) {
    for (size_t i = 0; i < COUNT_OF(VERBS); i++) {
        if (strcmp(name, VERBS[i]->name) != 0) {
            continue;
        }
        struct request request;
        enum status status = options_parse(&request, VERBS[i], words) ? STATUS_DONE : STATUS_ERROR;
        if (status == STATUS_DONE && options_value(&request, OPTION_HELP)) {
            options_print_help(VERBS[i]);
        } else if (status == STATUS_DONE) {
            status = VERBS[i]->run(&request);
        }
        options_free(&request);
        return status;
    }
    error_record("there is no verb '%s'. See heapprof --help.", name);
    return STATUS_ERROR;
}

static enum status dispatch(char **words) {
    bool asks_for_help =
        !strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h");
    if (asks_for_help && words[1]) {
        return run_verb(words[1], (char *[]){(char *)"--help", NULL});
    }
    if (asks_for_help) {
        print_overview(stdout);
    } else if (strcmp(words[0], "--version") == 0) {
        puts("heapprof " HEAPPROF_VERSION);
    } else {
        return run_verb(words[0], words + 1);
    }
    return STATUS_DONE;
}

int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return STATUS_ERROR;
    }
    /* Names are UTF-8 whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
    enum status status = dispatch(words + 1);
    progress_clear();
    if (status != STATUS_ERROR && (fflush(stdout) != 0 || ferror(stdout))) {
        error_record("cannot write to standard output: %s", strerror(errno));
        status = STATUS_ERROR;
    }
    if (status == STATUS_ERROR) {
        error_warn("%s", error_text());
    }
    if (download_is_under_way()) {
        fflush(stdout);
        _exit((int)status);
    }
    return (int)status;
}

/* Frames of code that a runtime runs: Python's, and the generated code that a perf map has named.
 * docs/python.md gives the rules in words. */
#ifndef HEAPPROF_ANALYSIS_SCRIPT_H
#define HEAPPROF_ANALYSIS_SCRIPT_H

#include "analysis/view.h"

/* A higher one is sooner blamed. */
enum script_rank {
    SCRIPT_NOT,      /* native code */
    SCRIPT_RUNTIME,  /* never blamed */
    SCRIPT_STANDARD, /* Python's standard library */
    SCRIPT_FILELESS, /* made from a string, by a library or by python -c */
    SCRIPT_PACKAGE,
    SCRIPT_LAUNCHER, /* the top level of a script among the commands: it may only start a package */
    SCRIPT_USER,
};

bool script_has(const struct frame *frame);
enum script_rank script_rank(const struct view *view, const struct frame *frame);

/* Takes the interpreter's own frames out of the stacks that have Python's. Suppressions still
 * see them, since those that were written for other tools name them. */
void script_hide_interpreter(struct view *view);

#endif

/* Checks of invariants. They exist only where HEAPPROF_ASSERTIONS is defined, which is in the
 * builds that the tests use: the released library never aborts its host. Safe anywhere. */
#ifndef HEAPPROF_BASE_ASSERTION_H
#define HEAPPROF_BASE_ASSERTION_H

#ifdef HEAPPROF_ASSERTIONS

/* Prints the message and ends the process. */
_Noreturn void assertion_fail(const char *message);

#define ASSERTION_TEXT(number) #number
#define ASSERTION_AT(line) "heapprof: " __FILE__ ":" ASSERTION_TEXT(line) ": assertion failed: "
#define ASSERT(condition)                                                                          \
    ((condition) ? (void)0 : assertion_fail(ASSERTION_AT(__LINE__) #condition "\n"))

#else

/* The condition is still compiled, so that it cannot fall out of date, but it never runs. */
#define ASSERT(condition) ((void)(0 && (condition)))

#endif

#endif

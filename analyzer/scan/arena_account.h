/* The arenas of Python's objects, where those are sampled. The line that happened to map an arena
 * says little about what is in it, so the pages are divided among the sites of the objects. */
#ifndef HEAPPROF_SCAN_ARENA_ACCOUNT_H
#define HEAPPROF_SCAN_ARENA_ACCOUNT_H

#include "scan/books.h"

void arena_account_enter(struct books *books);

#endif

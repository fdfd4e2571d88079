/* Dividing the resident bytes of glibc's heap into live, free and overhead. */
#ifndef HEAPPROF_SCAN_GLIBC_ACCOUNT_H
#define HEAPPROF_SCAN_GLIBC_ACCOUNT_H

#include "scan/books.h"
#include "scan/heap_walk.h"

/* Enters what the walk proves sound. The figures that describe glibc's heap as a whole are set only
 * if the walk is whole and `is_only_heap`. */
struct heap_walk glibc_account(struct books *books, bool is_only_heap);

#endif

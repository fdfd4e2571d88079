/* Accounting for the memory that is no allocator's. Call these in the order in which they stand. */
#ifndef HEAPPROF_SCAN_MAPPED_ACCOUNT_H
#define HEAPPROF_SCAN_MAPPED_ACCOUNT_H

#include "scan/books.h"
#include "scan/modules.h"

void mapped_account_profiler(struct books *books, const module_vector *modules);
/* Enters the globals of the library that has this allocator, as its overhead. */
void mapped_account_allocator(struct books *books, const module_vector *modules, const char *name);
void mapped_account_stacks(struct books *books, const module_vector *modules);
/* The mappings that the ledger has, and the variables of programs and libraries. */
void mapped_account_known(struct books *books, const module_vector *modules);

/* Enters all pages of files and shared memory that are left. Returns the anonymous bytes that are.
 */
double mapped_account_rest(struct books *books);

#endif

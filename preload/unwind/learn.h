/* Works out the rule for an address by having libunwind interpret the unwind tables.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_LEARN_H
#define HEAPPROF_UNWIND_LEARN_H

#include "unwind/image.h"
#include "unwind/rule.h"

/* Call it once. Returns false if there is no memory. This call and the first of learn_rule start
 * libunwind, which calls calloc, pipe2 and mincore. */
bool learn_start(void);

/* Where libunwind runs. It takes about 4 KiB of stack, and a stack of our own costs system calls.
 */
enum learn_place { LEARN_IN_PLACE, LEARN_ON_SIDE_STACK };

/* Returns RULE_NONE if libunwind cannot be used just now. */
struct rule learn_rule(const struct image *image, uintptr_t address, enum learn_place place);

#endif

/* Thousands of call sites, each of which the unwinder has to learn when it first sees it. */
#ifndef MANY_SITES_H
#define MANY_SITES_H

#include "assembly.h"
#include "site.h"

#define SITE_COUNT 4096

#ifdef __x86_64__
#define CALL_MALLOC                                                                                \
    "push %rax\n.cfi_adjust_cfa_offset 8\ncall malloc@PLT\npop %rcx\n.cfi_adjust_cfa_offset -8\n"
#else
#define CALL_MALLOC                                                                                \
    "str x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 30, -16\nbl malloc\n"                \
    "ldr x30, [sp], 16\n.cfi_restore 30\n.cfi_def_cfa_offset 0\n"
#endif

/* With one unwind entry for all the stubs, each takes long to learn, which gives a race time to
 * happen. A program that looks for no race can define QUICK_TO_LEARN, for an entry to each stub. */
#ifdef QUICK_TO_LEARN
#define END_OF_STUB "ret\n.balign 16\n.cfi_endproc\n.cfi_startproc\n"
#else
#define END_OF_STUB "ret\n.balign 16\n"
#endif

/* Each stub is 16 bytes long and calls malloc. A compiler would take long to make so many. */
ASSEMBLY_FUNCTION(numbered_site, ".rept 4096\n" CALL_MALLOC END_OF_STUB ".endr\nret")
extern __attribute__((visibility("hidden"))) char numbered_site[];

static inline void *allocate_at(unsigned site, size_t size) {
    return ((void *(*)(size_t))(numbered_site + 16 * (site % SITE_COUNT)))(size);
}

#endif

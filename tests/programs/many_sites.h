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

/* A table of 16-byte stubs, each a call of malloc. Assembly, since a compiler would take long. */
ASSEMBLY_FUNCTION(numbered_site, ".rept 4096\n" CALL_MALLOC "ret\n.balign 16\n.endr")
extern __attribute__((visibility("hidden"))) char numbered_site[];

static inline void *allocate_at(unsigned site, size_t size) {
    return ((void *(*)(size_t))(numbered_site + 16 * (site % SITE_COUNT)))(size);
}

#endif

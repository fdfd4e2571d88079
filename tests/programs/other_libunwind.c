/* Preloaded behind heapprof, this makes libunwind behave like a release in whose unw_dyn_info_t the
 * union lies SHIFT bytes further on than in the header that heapprof was built with. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#ifndef SHIFT
#define SHIFT 0
#endif

#ifdef __x86_64__
#define SEARCH "_Ux86_64_dwarf_search_unwind_table"
#else
#define SEARCH "_Uaarch64_dwarf_search_unwind_table"
#endif

/* Every release has the same 48 bytes first, and then the table's description or a word before it.
 */
enum { COMMON_SIZE = 48, REST_SIZE = 40 };

typedef int search_function(void *space, uintptr_t address, const char *table, void *procedure,
                            int need_unwind_info, void *argument);

search_function search_unwind_table __asm__(SEARCH);

int search_unwind_table(void *space, uintptr_t address, const char *table, void *procedure,
                        int need_unwind_info, void *argument) {
    static search_function *real;
    real = real ? real : (search_function *)dlsym(RTLD_NEXT, SEARCH);
    _Alignas(8) char seen[256] = {0};
    memcpy(seen, table, COMMON_SIZE);
    memcpy(seen + COMMON_SIZE, table + COMMON_SIZE + SHIFT, REST_SIZE);
    return real(space, address, seen, procedure, need_unwind_info, argument);
}

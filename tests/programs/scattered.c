/* An inlined call whose code lies in several pieces, in a unit whose code lies in one. DWARF then
 * counts the pieces' addresses from the start of the unit. The tests find the lines by their
 * comments. */
#include <stdlib.h>

static void *volatile kept;

/* With -fdebug-types-section, this type gets a section of its own. */
struct point {
    int x, y;
} origin;

static inline __attribute__((always_inline)) void innermost(int count) {
    if (__builtin_expect(count == 1, 0)) {
        kept = malloc(1000); // innermost
    }
    kept = NULL;
}

static inline __attribute__((always_inline)) void middle(int count) {
    innermost(count); // middle
}

int main(int count, char **words) {
    /* In DWARF 4, gcc ends a list too soon if its first piece is at the very start of the unit. */
    kept = words;
    middle(count); // main
    return words[0] == NULL;
}

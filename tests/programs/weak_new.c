/* C code that uses C++'s operators if the process has them. It is a program, or with -DWHEN a
 * library that tries them in its constructor or its destructor. */
#include <stdio.h>
#include <stdlib.h>

void *operator_new(size_t size) __asm__("_Znwm") __attribute__((weak));
void operator_delete(void *block) __asm__("_ZdlPv") __attribute__((weak));

#ifdef WHEN
__attribute__((WHEN)) static
#endif
    int
    main(void) {
    if (operator_new) {
        /* This may be the process's first allocation. */
        free(malloc(1));
        char *block = operator_new(100);
        block[99] = 1;
        operator_delete(block);
    }
    puts(operator_new ? "new" : "no new");
    return 0;
}

/* Usage: false_python FRAME. Exports what the library looks for in CPython 3.11, or in the VERSION
 * that it is built with. Its thread's state points to nothing, to rubbish or to a loop. */
#include "site.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

#ifndef VERSION
#define VERSION 0x030b02f0
#endif
#ifndef CODE_SIZE
#define CODE_SIZE 184
#endif

const unsigned long Py_Version = VERSION;
const uintptr_t PyCode_Type[8] = {[3] = (uintptr_t) "code", [4] = CODE_SIZE};
const uintptr_t PyUnicode_Type[8] = {[4] = 80};
static uintptr_t thread[32], rubbish[32];

void *PyGILState_GetThisThreadState(void) {
    return thread;
}

void *PyThreadState_GetUnchecked(void) {
    return thread;
}

int Py_IsFinalizing(void) {
    return 0;
}

MALLOC_SITE(allocate)

int main(int count, char **words) {
    const char *kind = words[count - 1];
    for (size_t i = 0; i < 32; i++) {
        rubbish[i] =
            strcmp(kind, "loop") == 0 ? (uintptr_t)rubbish : UINT64_C(0x123456789abcdef1) * i;
    }
    thread[152 / 8] = (uintptr_t)pthread_self();
    thread[56 / 8] = strcmp(kind, "nothing") == 0 ? 4096 : (uintptr_t)rubbish;
    for (int i = 0; i < 100; i++) {
        free(allocate(1000));
    }
    return 0;
}

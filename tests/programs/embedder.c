/* Usage: embedder LIBPYTHON CODE. Runs the code in two lives of one interpreter, unloads that, and
 * allocates once more. */
#include "site.h"

#include <dlfcn.h>

MALLOC_SITE(afterwards)

SITE int run_once(void *python, const char *code) {
    ((void (*)(int))dlsym(python, "Py_InitializeEx"))(0);
    int failed = ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(code);
    return ((int (*)(void))dlsym(python, "Py_FinalizeEx"))() | failed;
}

int main(int count, char **words) {
    void *python = count == 3 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    for (int life = 0; life < 2; life++) {
        if (!python || run_once(python, words[2]) != 0) {
            return 1;
        }
    }
    dlclose(python);
    return afterwards(MIB) == NULL;
}

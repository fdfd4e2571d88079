/* Usage: embedder LIBPYTHON [CODE]. Runs the code in two lives of one interpreter, unloads that,
 * and allocates once more. Without code, it has another thread end a subinterpreter of this one's.
 */
#include "site.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

MALLOC_SITE(afterwards)

SITE int run_once(void *python, const char *code) {
    ((void (*)(int))dlsym(python, "Py_InitializeEx"))(0);
    int failed = ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(code);
    return ((int (*)(void))dlsym(python, "Py_FinalizeEx"))() | failed;
}

static void *subinterpreter;

static void *end_subinterpreter(void *python) {
    ((void (*)(void *))dlsym(python, "PyEval_RestoreThread"))(subinterpreter);
    ((void (*)(void *))dlsym(python, "Py_EndInterpreter"))(subinterpreter);
    return NULL;
}

static void lose_thread_state(void *python) {
    pthread_t thread;
    ((void (*)(int))dlsym(python, "Py_InitializeEx"))(0);
    subinterpreter = ((void *(*)(void))dlsym(python, "Py_NewInterpreter"))();
    ((void *(*)(void))dlsym(python, "PyEval_SaveThread"))();
    pthread_create(&thread, NULL, end_subinterpreter, python);
    pthread_join(thread, NULL);
    _exit(afterwards(MIB) == NULL);
}

int main(int count, char **words) {
    void *python = count > 1 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (python && count == 2) {
        lose_thread_state(python);
    }
    for (int life = 0; life < 2; life++) {
        if (!python || run_once(python, words[2]) != 0) {
            return 1;
        }
    }
    dlclose(python);
    return afterwards(MIB) == NULL;
}

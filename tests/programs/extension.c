/* An extension of CPython's that forgets to free, calls back, and works without the lock. */
#include <Python.h>

#include "site.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>

static void *volatile sink;
/* This makes the loader give each copy of the library a place in its table. */
_Thread_local int thread_local_data;

MALLOC_SITE(make_buffer)

static UNTOUCHED PyObject *forget(PyObject *self, PyObject *size) {
    (void)self;
    sink = make_buffer(PyLong_AsSize_t(size));
    sink = NULL;
    Py_RETURN_NONE;
}

static UNTOUCHED PyObject *call_back(PyObject *self, PyObject *function) {
    (void)self;
    return PyObject_CallNoArgs(function);
}

static UNTOUCHED PyObject *forget_unlocked(PyObject *self, PyObject *size) {
    (void)self;
    size_t bytes = PyLong_AsSize_t(size);
    PyThreadState *thread = PyEval_SaveThread();
    sink = make_buffer(bytes);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static UNTOUCHED PyObject *churn_for_ever(PyObject *self, PyObject *started) {
    (void)self;
    PyObject_CallNoArgs(started);
    PyEval_SaveThread();
    for (;;) {
        free(make_buffer(100));
    }
}

/* The block starts as malloc's and shrinks to an object's size, and the other way round. */
static UNTOUCHED PyObject *resize(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    sink = PyObject_Realloc(PyObject_Malloc(3000), 300);
    sink = PyMem_Realloc(PyMem_Calloc(10, 10), 5000);
    PyMem_Free(PyMem_Realloc(PyMem_Realloc(NULL, 40), 70));
    Py_RETURN_NONE;
}

static void map_a_page(int signal) {
    (void)signal;
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static PyObject *map_on_alarm(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    signal(SIGALRM, map_a_page);
    Py_RETURN_NONE;
}

static PyObject *is_wrapped(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    PyMemAllocatorEx allocator;
    Dl_info found;
    PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &allocator);
    return PyBool_FromLong(dladdr((void *)allocator.free, &found) &&
                           strstr(found.dli_fname, "libheapprof"));
}

static PyMethodDef functions[] = {{"forget", forget, METH_O},
                                  {"call_back", call_back, METH_O},
                                  {"forget_unlocked", forget_unlocked, METH_O},
                                  {"churn_for_ever", churn_for_ever, METH_O},
                                  {"resize", resize, METH_NOARGS},
                                  {"map_on_alarm", map_on_alarm, METH_NOARGS},
                                  {"is_wrapped", is_wrapped, METH_NOARGS},
                                  {NULL}};

PyMODINIT_FUNC PyInit_extension(void) {
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", NULL, -1,
                                            functions};
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}

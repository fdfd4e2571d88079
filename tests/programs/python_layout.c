/* Prints each field in which the library's row for this CPython differs from its headers. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "python/interpreter.h"

static int checked;

static void check(const char *name, size_t ours, size_t theirs) {
    if (ours != theirs) {
        printf("%s is %zu, and should be %zu\n", name, ours, theirs);
    }
    checked++;
}

#define SAME(ours, theirs) check(#ours, ours, theirs)
#define FIELD(ours, type, field) SAME(row->ours, offsetof(type, field))
#define AFTER_HEADER(type, field) (offsetof(type, field) - sizeof(PyObject))
#define MEMBER(ours, theirs)                                                                       \
    SAME(offsetof(struct python_allocator, ours), offsetof(PyMemAllocatorEx, theirs))

static void check_objects(const struct python_layout *row) {
    SAME(PYTHON_TYPE_BEFORE, sizeof(PyObject) - offsetof(PyObject, ob_type));
    SAME(PYTHON_SIZE_AFTER, AFTER_HEADER(PyVarObject, ob_size));
    SAME(PYTHON_SIZE_AFTER, AFTER_HEADER(PyASCIIObject, length));
    SAME(PYTHON_TYPE_NAME_AFTER, AFTER_HEADER(PyTypeObject, tp_name));
    SAME(PYTHON_TYPE_SIZE_AFTER, AFTER_HEADER(PyTypeObject, tp_basicsize));
    SAME(PYTHON_BYTES_AFTER, AFTER_HEADER(PyBytesObject, ob_sval));
    SAME(PYTHON_STRING_STATE_AFTER, AFTER_HEADER(PyASCIIObject, state));
    SAME(row->string.ascii_size, sizeof(PyASCIIObject));
    SAME(row->string.compact_size, sizeof(PyCompactUnicodeObject));
    FIELD(string.compact_size, PyUnicodeObject, data);
    PyASCIIObject string = {.state = {.kind = 4, .compact = 1, .ascii = 1}};
    uint32_t state;
    memcpy(&state, &string.state, sizeof state);
    SAME((4U | 8 | 16) << row->string.kind_shift, state);
    MEMBER(context, ctx);
    MEMBER(malloc, malloc);
    MEMBER(calloc, calloc);
    MEMBER(realloc, realloc);
    MEMBER(free, free);
}

static void check_frames(const struct python_layout *row) {
    FIELD(thread.id, PyThreadState, thread_id);
    FIELD(code.name, PyCodeObject, co_name);
    FIELD(code.file, PyCodeObject, co_filename);
    FIELD(code.first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    FIELD(code.lines, PyCodeObject, co_lnotab);
#else
    FIELD(code.lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    SAME(row->code.size, sizeof(PyCodeObject));
    FIELD(thread.frame, PyThreadState, frame);
    FIELD(frame.previous, PyFrameObject, f_back);
    FIELD(frame.code, PyFrameObject, f_code);
    FIELD(frame.instruction, PyFrameObject, f_lasti);
#else
    FIELD(code.size, PyCodeObject, co_code_adaptive);
    FIELD(code.first_traceable, PyCodeObject, _co_firsttraceable);
    FIELD(frame.previous, _PyInterpreterFrame, previous);
    FIELD(frame.owner, _PyInterpreterFrame, owner);
    SAME(PYTHON_OWNER_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    SAME(PYTHON_LAST_REAL_OWNER, FRAME_OWNED_BY_FRAME_OBJECT);
#endif
#if PY_MINOR_VERSION == 11
    FIELD(previous_c_frame, _PyCFrame, previous);
    FIELD(frame.is_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(thread.c_frame, PyThreadState, cframe);
    FIELD(thread.frame, _PyCFrame, current_frame);
    FIELD(frame.code, _PyInterpreterFrame, f_code);
    FIELD(frame.instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread.frame, PyThreadState, current_frame);
    FIELD(frame.code, _PyInterpreterFrame, f_executable);
    FIELD(frame.instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    FIELD(frame.copy_index, _PyInterpreterFrame, tlbc_index);
    FIELD(code.copies, PyCodeObject, co_tlbc);
    SAME(PYTHON_FIRST_COPY, offsetof(_PyCodeArray, entries));
#endif
}

int main(void) {
    for (size_t i = 0; i < PYTHON_LAYOUT_COUNT; i++) {
        const struct python_layout *row = &PYTHON_LAYOUTS[i];
        if (row->minor == PY_MINOR_VERSION && row->header_size == sizeof(PyObject)) {
            check_objects(row);
            check_frames(row);
        }
    }
    printf("%d checked\n", checked);
    return 0;
}

#include "python/interpreter.h"

#include "base/frame.h"
#include "base/log.h"
#include "bind/exports.h"
#include "unwind/registry.h"

#include <string.h>

/* The layout may change until the first release candidate. */
#define FIRST_STABLE_LEVEL 0xc0
/* Every CPython exports this. */
#define TELLING_FUNCTION "PyGILState_GetThisThreadState"

struct python_interpreter python;

struct candidate {
    const struct image *image;
    struct dynamic_tables tables;
};

static void *function(const struct candidate *candidate, const char *name, const char *old_name) {
    const Elf64_Sym *symbol = exports_find_symbol(&candidate->tables, name);
    symbol = symbol || !old_name ? symbol : exports_find_symbol(&candidate->tables, old_name);
    return symbol ? (void *)(candidate->image->bias + symbol->st_value) : NULL;
}

static const char *variable(const struct candidate *candidate, const char *name, size_t size) {
    const Elf64_Sym *symbol = exports_find_variable(&candidate->tables, name);
    return symbol && symbol->st_size >= size
               ? (const char *)(candidate->image->bias + symbol->st_value)
               : NULL;
}

/* Returns the version as PY_VERSION_HEX has it, or 0 if it is older than 3.9. Before 3.11 it is
 * told by the functions that each version added. */
static uint64_t find_version(const struct candidate *candidate) {
    const uint64_t *stated = (const void *)variable(candidate, "Py_Version", sizeof *stated);
    return stated                                         ? *stated
           : function(candidate, "Py_NewRef", NULL)       ? 0x030a00f0
           : function(candidate, "PyFrame_GetBack", NULL) ? 0x030900f0
                                                          : 0;
}

static const char *type_field(const struct candidate *candidate, const char *name, size_t offset) {
    const char *type = variable(candidate, name, offset + sizeof(void *));
    const char *value = NULL;
    if (type) {
        memcpy(&value, type + offset, sizeof value);
    }
    return value;
}

/* The interpreter's types tell how large its objects are, and so which build it is. */
static bool fits(const struct candidate *candidate, const struct python_layout *layout) {
    size_t field = layout->header_size + PYTHON_TYPE_SIZE_AFTER;
    return (uintptr_t)type_field(candidate, "PyCode_Type", field) == layout->code.size &&
           (uintptr_t)type_field(candidate, "PyUnicode_Type", field) ==
               layout->string.compact_size + sizeof(void *);
}

static enum python_state choose_layout(const struct candidate *candidate) {
    uint64_t version = find_version(candidate);
    python.version = (uint16_t)(version >> 16);
    enum python_state state = PYTHON_UNKNOWN_VERSION;
    for (size_t i = 0; i < PYTHON_LAYOUT_COUNT; i++) {
        const struct python_layout *layout = &PYTHON_LAYOUTS[i];
        if (python.version != (3 << 8 | layout->minor) || (uint8_t)version < FIRST_STABLE_LEVEL) {
            continue;
        }
        state = PYTHON_UNKNOWN_LAYOUT;
        if (fits(candidate, layout) && python.running_thread && python.is_finalizing) {
            python.layout = layout;
            python.code_type_name =
                type_field(candidate, "PyCode_Type", layout->header_size + PYTHON_TYPE_NAME_AFTER);
            return PYTHON_WITH_FRAMES;
        }
    }
    return state;
}

static void find_functions(const struct candidate *candidate) {
    python.own_thread = function(candidate, TELLING_FUNCTION, NULL);
    python.running_thread =
        function(candidate, "PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet");
    python.is_finalizing = function(candidate, "Py_IsFinalizing", "_Py_IsFinalizing");
    python.allocator_name = function(candidate, "_PyMem_GetCurrentAllocatorName", NULL);
    python.get_allocator = function(candidate, "PyMem_GetAllocator", NULL);
    python.set_allocator = function(candidate, "PyMem_SetAllocator", NULL);
    const Elf64_Sym *eval = exports_find_symbol(&candidate->tables, "_PyEval_EvalFrameDefault");
    python.eval_frame = eval ? FRAME_MAKE(python.module->id, eval->st_value) : 0;
    python.eval_size = eval ? eval->st_size : 0;
}

static void report(enum python_state state) {
    char text[PYTHON_TROUBLE_CAPACITY];
    if (python.mode != PYTHON_OFF && python_describe_trouble(state, python.version, text)) {
        log_line(LOG_INFO, "%s", text);
    }
}

/* Of several interpreters, only the first is read. */
static COLD void notice(const struct image *image, const struct module *module) {
    static atomic_flag is_found = ATOMIC_FLAG_INIT;
    struct candidate candidate = {image, dynamic_read(image)};
    if (!function(&candidate, TELLING_FUNCTION, NULL) || atomic_flag_test_and_set(&is_found)) {
        return;
    }
    python.module = module;
    python.start = image->start;
    python.size = image->size;
    python.bias = image->bias;
    python.is_permanent = image_find_permanent(image->start) != NULL;
    find_functions(&candidate);
    enum python_state state = choose_layout(&candidate);
    /* Pairs with the acquire in python_state. */
    atomic_store_explicit(&python.state, state, memory_order_release);
    report(state);
}

void python_start(void) {
    const struct image *program = image_permanent_list(&(size_t){0});
    notice(program, program->module);
    registry_watch(notice);
}

void python_search_program(void) {
    size_t count;
    struct image *images = image_permanent_list(&count);
    for (size_t i = 1; i < count && python_state() == PYTHON_ABSENT; i++) {
        if (exports_find_in(&images[i], TELLING_FUNCTION)) {
            registry_identify(&images[i]);
        }
    }
}

bool python_thread_is_running(void) {
    const char *thread = python.is_finalizing() ? NULL : python.own_thread();
    return thread && thread == python.running_thread();
}

COLD void python_distrust(void) {
    if (atomic_exchange(&python.state, PYTHON_UNKNOWN_LAYOUT) != PYTHON_UNKNOWN_LAYOUT) {
        report(PYTHON_UNKNOWN_LAYOUT);
    }
}

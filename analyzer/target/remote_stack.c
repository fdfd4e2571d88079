#include "target/remote_stack.h"

#include "support/temp.h"
#include "target/capture.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>

/* This ends the walk of a stack that is damaged. */
#define MOST_FRAMES 2048

struct remote_unwinder {
    Dwfl *dwfl;
    char *root;
};

/* libdw would open the path as we see it. It reads a file that is gone from the process's memory.
 */
static int find_file(Dwfl_Module *module, void **unwinder, const char *path, Dwarf_Addr start,
                     char **found, Elf **elf) {
    if (*path != '/' || strstr(path, " (deleted)")) {
        return dwfl_linux_proc_find_elf(module, unwinder, path, start, found, elf);
    }
    const char *root = ((const struct remote_unwinder *)*unwinder)->root;
    return open(temp_format("%s%s", root, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Debug files are slow to read, and a download would be slower still. */
static int find_no_debug_file(Dwfl_Module *module, void **unwinder, const char *path,
                              Dwarf_Addr start, const char *file, const char *link,
                              GElf_Word checksum, char **found) {
    (void)module, (void)unwinder, (void)path, (void)start;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static int introduce(Dwfl_Module *module, void **slot, const char *path, Dwarf_Addr start,
                     void *unwinder) {
    (void)module, (void)path, (void)start;
    *slot = unwinder;
    return DWARF_CB_OK;
}

struct remote_unwinder *remote_stack_open(pid_t thread) {
    static const Dwfl_Callbacks callbacks = {find_file, find_no_debug_file};
    struct remote_unwinder *unwinder = NEW(struct remote_unwinder, 1);
    unwinder->root = memory_copy_text(capture_root_of_files(temp_format("/proc/%d", thread)));
    Dwfl *dwfl = unwinder->dwfl = dwfl_begin(&callbacks);
    if (!dwfl || dwfl_linux_proc_report(dwfl, thread) != 0 ||
        dwfl_report_end(dwfl, NULL, NULL) != 0 ||
        dwfl_getmodules(dwfl, introduce, unwinder, 0) != 0 ||
        dwfl_linux_proc_attach(dwfl, thread, true) != 0) {
        remote_stack_close(unwinder);
        return NULL;
    }
    return unwinder;
}

void remote_stack_close(struct remote_unwinder *unwinder) {
    if (unwinder) {
        dwfl_end(unwinder->dwfl);
        free(unwinder->root);
        free(unwinder);
    }
}

static int add_frame(Dwfl_Frame *frame, void *context) {
    struct remote_stack *stack = context;
    Dwarf_Addr address;
    bool is_exact;
    if (stack->addresses.count == MOST_FRAMES || !dwfl_frame_pc(frame, &address, &is_exact)) {
        return DWARF_CB_ABORT;
    }
    stack->is_in_handler |= is_exact && stack->addresses.count > 0;
    VECTOR_PUSH(stack->addresses, address - !is_exact);
    return DWARF_CB_OK;
}

struct remote_stack remote_stack_walk(struct remote_unwinder *unwinder, pid_t thread) {
    struct remote_stack stack = {0};
    stack.is_whole = dwfl_getthread_frames(unwinder->dwfl, thread, add_frame, &stack) == 0;
    return stack;
}

#include "stacks/stack_view.h"

#include "support/memory.h"
#include "support/temp.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int stack_view_open(struct stack_view *view, pid_t thread) {
    uint8_t *window = NEW(uint8_t, STACK_VIEW_WINDOW);
    const char *path = temp_format("/proc/%d/mem", thread);
    *view = (struct stack_view){0, 0, window, open(path, O_RDONLY | O_CLOEXEC), window};
    return view->memory < 0 ? errno : 0;
}

void stack_view_close(struct stack_view *view) {
    if (view->memory >= 0) {
        close(view->memory);
    }
    free(view->window);
}

static bool holds(const struct stack_view *view, uint64_t address) {
    return view->size >= sizeof(uint64_t) && address - view->start <= view->size - sizeof(uint64_t);
}

bool stack_view_load(struct stack_view *view, uint64_t address, uint64_t *word) {
    if (!holds(view, address) && view->memory >= 0) {
        /* A frame's registers are not read in the order of their addresses. */
        view->start = address & ~UINT64_C(0xff);
        ssize_t size = pread(view->memory, view->window, STACK_VIEW_WINDOW, (off_t)view->start);
        view->size = size > 0 ? (size_t)size : 0;
    }
    if (!holds(view, address)) {
        view->has_read_past_end |= view->memory < 0 && address > view->start;
        return false;
    }
    memcpy(word, view->bytes + (address - view->start), sizeof *word);
    return true;
}

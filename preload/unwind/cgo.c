#include "unwind/cgo.h"

#include "unwind/stack_memory.h"

#include <string.h>

/* Go allows a goroutine no larger stack by default. */
#define LARGEST_GOROUTINE_STACK ((uintptr_t)1 << 30)
/* The runtime's function that waits for C has a frame of less than 100 bytes. */
#define LARGEST_WAITING_FRAME 256

bool cgo_is_go_image(const struct image *image) {
    /* The note of Go's build id has this type, and then its owner's name. */
    static const char signature[] = {4, 0, 0, 0, 'G', 'o', 0, 0};
    for (size_t i = 0; i < image->header_count; i++) {
        const Elf64_Phdr *header = &image->headers[i];
        uintptr_t notes = image->bias + header->p_vaddr;
        if (header->p_type == PT_NOTE &&
            image_readable_bytes(image, notes, 0) >= header->p_filesz &&
            memmem((const void *)notes, header->p_filesz, signature, sizeof signature)) {
            return true;
        }
    }
    return false;
}

/* Before it calls C, the runtime saves two words: how deep the goroutine's stack is, and where the
 * goroutine's record is. That record begins with the bounds of the stack. Go moves a stack that
 * grows during a call back from C, and FP then points into memory that another goroutine may have
 * taken, so FP counts only if it agrees with those words. */
static bool saved_words_confirm(uintptr_t words, uintptr_t fp) {
    struct stack_window window = {0};
    uintptr_t depth;
    uintptr_t goroutine;
    uintptr_t top;
    return stack_memory_read(&window, words, &depth) && depth < LARGEST_GOROUTINE_STACK &&
           stack_memory_read(&window, words + sizeof depth, &goroutine) && goroutine != 0 &&
           stack_memory_read(&window, goroutine + sizeof top, &top) && fp < top &&
           fp - (top - depth) < LARGEST_WAITING_FRAME;
}

bool cgo_goroutine_waits_at_fp(const struct unwind_registers *at) {
    /* Older releases of Go leave room for Windows's arguments below the two words. */
    enum { ROOM_FOR_ARGUMENTS = 40 };
    return saved_words_confirm(at->sp + ROOM_FOR_ARGUMENTS, at->fp) ||
           saved_words_confirm(at->sp, at->fp);
}

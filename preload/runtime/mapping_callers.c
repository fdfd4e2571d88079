#include "runtime/mapping_callers.h"

#include "base/text.h"
#include "bind/allocators.h"
#include "bind/exports.h"
#include "dump/bypass.h"
#include "unwind/fork_gate.h"

/* libunwind is two libraries, and few processes have more than one allocator beside glibc's. */
#define MOST_OTHERS 16

static const struct image *others[MOST_OTHERS];
static size_t other_count;
static const struct image *program_with_malloc;
/* Its release in mapping_callers_start pairs with the acquire in mapping_callers_identify. */
static _Atomic bool has_started;

bool mapping_callers_start(void) {
    size_t count;
    const struct image *images = image_permanent_list(&count);
    const struct image *libc = exports_libc();
    for (const struct image *image = images; image < images + count; image++) {
        bool is_allocator =
            libc && image < libc && !image->ours && exports_find_in(image, "malloc");
        /* A sanitizer follows mappings and threads itself, and its replacements of libc's functions
         * must not be called on a thread that it has yet to set up. */
        if (is_allocator && allocators_identify(image) == ALLOCATOR_SANITIZER) {
            return false;
        }
        if (is_allocator && image == images) {
            program_with_malloc = image;
        } else if (other_count < MOST_OTHERS &&
                   (is_allocator || text_after_prefix(text_base_name(image->name), "libunwind"))) {
            others[other_count++] = image;
        }
    }
    atomic_store_explicit(&has_started, true, memory_order_release);
    return true;
}

enum mapping_caller mapping_callers_identify(const void *return_address) {
    uintptr_t address = (uintptr_t)return_address;
    /* The gate tells of our own use of libunwind even if its call came by way of a wrapper. */
    if (!atomic_load_explicit(&has_started, memory_order_acquire) || fork_gate_is_entered()) {
        return CALLER_OTHER;
    }
    for (size_t i = 0; i < other_count; i++) {
        if (image_holds(others[i], address)) {
            return CALLER_OTHER;
        }
    }
    /* A malloc of the program's that hands its calls on to ours is no allocator. */
    return program_with_malloc && bypass_is_suspected() && image_holds(program_with_malloc, address)
               ? CALLER_UNCLEAR
               : CALLER_PROGRAM;
}

#include "runtime/mapping_callers.h"

#include "base/text.h"
#include "bind/allocators.h"
#include "bind/exports.h"
#include "dump/bypass.h"
#include "unwind/fork_gate.h"

/* libunwind is two libraries, and few processes have more than one allocator beside glibc's. */
#define MOST_OTHERS 16

static struct { uintptr_t start, size; } others[MOST_OTHERS];
static size_t other_count;
static const struct image *program_with_malloc;
/* Its release in mapping_callers_start pairs with the acquire in mapping_callers_identify. */
static _Atomic bool has_started;

static void add_other(const struct image *image) {
    if (other_count < MOST_OTHERS) {
        others[other_count].start = image->start;
        others[other_count++].size = image->size;
    }
}

/* The loader is asked, because the list of permanent images may have been cut short. */
static int add_if_libunwind(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    if (loaded->dlpi_name && text_after_prefix(text_base_name(loaded->dlpi_name), "libunwind")) {
        struct image image;
        image_describe(loaded, &image);
        add_other(&image);
    }
    return 0;
}

void mapping_callers_leave_out_libc(void) {
    if (exports_libc()) {
        add_other(exports_libc());
    }
}

bool mapping_callers_start(void) {
    dl_iterate_phdr(add_if_libunwind, NULL);
    size_t count;
    const struct image *images = image_permanent_list(&count);
    const struct image *libc = exports_libc();
    for (const struct image *image = images; libc && image < libc; image++) {
        if (image->ours || !exports_find_in(image, "malloc")) {
            continue;
        }
        /* A sanitizer follows mappings and threads itself, and its replacements of libc's functions
         * must not be called on a thread that it has yet to set up. */
        if (allocators_identify(image) == ALLOCATOR_SANITIZER) {
            return false;
        }
        if (image == images) {
            program_with_malloc = image;
        } else {
            add_other(image);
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
        if (address - others[i].start < others[i].size) {
            return CALLER_OTHER;
        }
    }
    /* A malloc of the program's that hands its calls on to ours is no allocator. */
    return program_with_malloc && bypass_is_suspected() && image_holds(program_with_malloc, address)
               ? CALLER_UNCLEAR
               : CALLER_PROGRAM;
}

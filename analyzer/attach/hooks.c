#include "attach/hooks.h"

#include "base/system.h"
#include "base/text.h"
#include "bind/operator_symbols.h"
#include "sample/filter.h"
#include "support/error.h"
#include "support/temp.h"

#include <string.h>

/* A jump reaches 2 GiB, and a moved instruction may refer to data beyond its function. */
#define REACH (UINT64_C(3) << 29)
/* The kernel fills a gap from its edge, so the room keeps this far from there if it can. */
#define MARGIN (UINT64_C(16) << 20)
#define LARGEST_FUNCTION ((size_t)64 << 10)

#define OF_NEW(symbol) {#symbol, SHAPE_NEW},
#define OF_DELETE(symbol) {#symbol, SHAPE_FREE},

/* Each counts if an allocator has it, as libc is one. Most are other names of the first few. */
static const struct named_shape {
    const char *name;
    enum hook_shape shape;
} FUNCTIONS[] = {{"malloc", SHAPE_DUE_MALLOC},
                 {"free", SHAPE_FREE},
                 {"calloc", SHAPE_CALLOC},
                 {"realloc", SHAPE_REALLOC},
                 {"reallocarray", SHAPE_REALLOCARRAY},
                 {"posix_memalign", SHAPE_POSIX_MEMALIGN},
                 {"aligned_alloc", SHAPE_MEMALIGN},
                 {"memalign", SHAPE_MEMALIGN},
                 {"valloc", SHAPE_MALLOC},
                 {"pvalloc", SHAPE_MALLOC},
                 {"cfree", SHAPE_FREE},
                 {"free_sized", SHAPE_FREE},
                 {"free_aligned_sized", SHAPE_FREE},
                 {"mallocx", SHAPE_MALLOC},
                 {"rallocx", SHAPE_REALLOC},
                 {"dallocx", SHAPE_FREE},
                 {"sdallocx", SHAPE_FREE},
                 {"tc_free_sized", SHAPE_FREE},
                 {"tc_delete", SHAPE_FREE},
                 {"tc_deletearray", SHAPE_FREE},
                 {"tc_delete_sized", SHAPE_FREE},
                 {"tc_deletearray_sized", SHAPE_FREE},
                 {"mi_free", SHAPE_FREE},
                 {"mi_cfree", SHAPE_FREE},
                 {"mi_free_size", SHAPE_FREE},
                 {"mi_free_aligned", SHAPE_FREE},
                 {"mi_free_size_aligned", SHAPE_FREE},
                 {"fork", SHAPE_FORK},
                 {"mmap", SHAPE_MMAP},
                 {"munmap", SHAPE_MUNMAP},
                 {"mremap", SHAPE_MREMAP},
                 {"mprotect", SHAPE_MPROTECT},
                 NEW_FORMS(OF_NEW) DELETE_FORMS(OF_DELETE)};

static bool is_within_reach(const struct subject *subject, uint64_t place) {
    bool is = true;
    FOR_EACH (allocator, subject->allocators) {
        is &= (*allocator)->dynamic_section - place + REACH < 2 * REACH;
    }
    return is;
}

/* Takes the widest gap, which is the least likely to be a hole that the program relies on. The
 * heap and the stack grow into theirs, but from the far end. */
static uint64_t find_room(const struct subject *subject) {
    uint64_t libc = subject->libc->dynamic_section;
    uint64_t room = 0;
    uint64_t widest = 2 * ATTACH_ROOM_SIZE;
    for (size_t i = 1; i < subject->map.regions.count; i++) {
        uint64_t low = subject->map.regions.items[i - 1].end;
        uint64_t high = subject->map.regions.items[i].start;
        uint64_t margin =
            (high - low) / 2 < MARGIN ? (high - low) / 2 & -SYSTEM_SMALLEST_PAGE : MARGIN;
        uint64_t place = low > libc ? low + margin : high - margin;
        if (high - low > widest && is_within_reach(subject, place)) {
            widest = high - low;
            room = place;
        }
    }
    return room;
}

static const char *plan_hook(struct hook *hook, const struct subject *subject, size_t size) {
    size = size < LARGEST_FUNCTION ? size : LARGEST_FUNCTION;
    uint8_t *bytes = NEW(uint8_t, size + PROLOGUE_LOOK_AHEAD);
    const char *obstacle =
        system_read_at(subject->memory, bytes, size + PROLOGUE_LOOK_AHEAD, hook->function) <
                (ssize_t)size
            ? "it cannot be read"
            : prologue_move(&hook->prologue, bytes, size, hook->function, hook_original(hook));
    if (!obstacle) {
        memcpy(&hook->first_word, bytes + (hook->prologue.site - hook->function),
               sizeof hook->first_word);
    }
    free(bytes);
    return obstacle;
}

static bool add_hook(struct hooks *hooks, const struct subject *subject,
                     const struct loaded_object *object, struct named_shape wanted,
                     Elf64_Sym symbol) {
    uint64_t function = object->bias + symbol.st_value;
    for (size_t i = 0; i < hooks->count; i++) {
        if (hooks->items[i].function == function) {
            return true;
        }
    }
    /* tcmalloc can pick its sized deletes at run time, from among those that have other names. */
    bool is_picked = ELF64_ST_TYPE(symbol.st_info) != STT_FUNC;
    if (is_picked && text_after_prefix(wanted.name, "_Zd") &&
        link_map_find_symbol(subject->memory, object, "tc_delete")) {
        return true;
    }
    if (hooks->count == ATTACH_MOST_HOOKS) {
        return FAIL("it has too many allocators. Start it with heapprof run instead.");
    }
    struct hook *hook = &hooks->items[hooks->count];
    bool may_be_layered = wanted.shape == SHAPE_DUE_MALLOC && !subject->is_allocator_known;
    *hook = (struct hook){function, may_be_layered ? SHAPE_MALLOC : wanted.shape,
                          hooks->room + hooks->count * ATTACH_STUB_SIZE};
    hooks->count++;
    const char *obstacle =
        is_picked ? "it is picked at run time" : plan_hook(hook, subject, symbol.st_size);
    return !obstacle || FAIL("the calls of %s in its %s cannot be followed, since %s. "
                             "Start it with heapprof run instead.",
                             wanted.name, temp_printable(text_base_name(object->path)), obstacle);
}

/* A block is counted where the program's call arrives, and its free wherever that may. */
static bool add_to_allocators(struct hooks *hooks, const struct subject *subject,
                              struct named_shape wanted) {
    FOR_EACH (allocator, subject->allocators) {
        Elf64_Sym symbol;
        if (!link_map_find_entry(subject->memory, *allocator, wanted.name, &symbol)) {
            continue;
        }
        bool is_added = add_hook(hooks, subject, *allocator, wanted, symbol);
        if (!is_added || wanted.shape != SHAPE_FREE) {
            return is_added;
        }
    }
    return true;
}

bool hooks_plan(struct hooks *hooks, const struct subject *subject) {
    hooks->count = 0;
    hooks->room = subject->note.room != 0 ? subject->note.room : find_room(subject);
    bool is_planned = hooks->room != 0 || FAIL("it has no free address near both libc and its "
                                               "allocator. Start it with heapprof run instead.");
    for (size_t i = 0; is_planned && i < COUNT_OF(FUNCTIONS); i++) {
        is_planned = add_to_allocators(hooks, subject, FUNCTIONS[i]);
    }
    return is_planned;
}

/* A stub is written backwards, so that it runs into the moved instructions at their fixed place. */
struct writer {
    uint8_t *stub;
    size_t position;
};

static void put(struct writer *writer, const void *bytes, size_t size) {
    writer->position -= size;
    memcpy(writer->stub + writer->position, bytes, size);
}

#define PUT(writer, ...) put(writer, (uint8_t[]){__VA_ARGS__}, sizeof(uint8_t[]){__VA_ARGS__})
#define PUT_NUMBER(writer, type, number) put(writer, &(type){(type)(number)}, sizeof(type))

/* These are countdown_take and filter_may_hold. Each goes to `slow` if the wrapper is needed. */
static void put_fast_path(struct writer *writer, enum hook_shape shape,
                          const struct attach_note *note, size_t slow) {
    uint8_t distance = (uint8_t)(slow - writer->position);
    if (shape == SHAPE_DUE_MALLOC) {
        PUT(writer, 0x76, distance); /* jbe */
        PUT_NUMBER(writer, int32_t, note->countdown);
        PUT(writer, 0x64, 0x48, 0x29, 0x3c, 0x25); /* sub %rdi, %fs:countdown */
        return;
    }
    PUT(writer, 0x75, distance);               /* jne */
    PUT(writer, 0x41, 0x80, 0x3c, 0x03, 0x00); /* cmpb $0, (%r11, %rax) */
    PUT_NUMBER(writer, uint64_t, note->filter);
    PUT(writer, 0x49, 0xbb);                   /* movabs $filter, %r11 */
    PUT(writer, 0xc1, 0xe8, 32 - FILTER_BITS); /* shr $bits, %eax */
    PUT_NUMBER(writer, uint32_t, FILTER_FACTOR);
    PUT(writer, 0x69, 0xc7); /* imul $factor, %edi, %eax */
}

struct attach_patch hook_build(const struct hook *hook, const struct attach_note *note,
                               uint8_t stub[ATTACH_STUB_SIZE]) {
    enum { SLOW_PATH_END = 24, BREAKPOINT = 0xcc, JUMP = 0xe9 };
    size_t original = hook_original(hook) - hook->stub;
    memset(stub, BREAKPOINT, ATTACH_STUB_SIZE);
    memcpy(stub, &note->wrappers[hook->shape], sizeof *note->wrappers);
    memcpy(stub + original, hook->prologue.code, hook->prologue.size);
    struct writer writer = {stub, SLOW_PATH_END};
    PUT_NUMBER(&writer, int32_t, -SLOW_PATH_END);
    PUT(&writer, 0xff, 0x25); /* jmp *wrapper(%rip) */
    if (hook->shape < SHAPE_MMAP) {
        PUT_NUMBER(&writer, int32_t, original - writer.position);
        PUT(&writer, 0x4c, 0x8d, 0x0d); /* lea original(%rip), %r9 */
    }
    if (hook->shape == SHAPE_DUE_MALLOC || hook->shape == SHAPE_FREE) {
        size_t slow = writer.position;
        writer.position = original;
        put_fast_path(&writer, hook->shape, note, slow);
    }
    uint64_t site = hook->prologue.site;
    uint32_t distance = (uint32_t)(hook->stub + writer.position - site - PROLOGUE_JUMP_SIZE);
    return (struct attach_patch){site, hook->first_word & HOOK_PATCH_MASK,
                                 (uint64_t)distance << 8 | JUMP};
}

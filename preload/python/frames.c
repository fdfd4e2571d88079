#include "python/frames.h"

#include "base/frame.h"
#include "base/system.h"
#include "python/interpreter.h"

#include <pthread.h>
#include <string.h>

/* Until this many frames have proved sound, the kernel is asked about each page before it is read.
 */
#define FRAMES_ON_TRIAL 24
/* A chain that takes more is a loop: a frame that counts comes with two others at most. */
#define MOST_STEPS (4 * FRAME_MAX_DEPTH)
/* From 3.14 on, the low bits of a reference say how it is counted. */
#define REFERENCE_TAG ((uintptr_t)3)
#define NO_PAGE 1

/* It is relaxed, since a late count only makes the trial longer. */
static _Atomic uint32_t proven_frames;

struct reader {
    const struct python_layout *layout;
    bool is_on_trial, has_failed;
    uintptr_t readable_page;
};

static NOINLINE void try_pages(struct reader *reader, uintptr_t address, size_t size) {
    for (uintptr_t page = address & -SYSTEM_SMALLEST_PAGE;
         !reader->has_failed && page < address + size; page += SYSTEM_SMALLEST_PAGE) {
        reader->has_failed = page != reader->readable_page && !system_is_readable(page);
        reader->readable_page = page;
    }
    reader->has_failed |= address + size < address;
}

static bool can_read(uintptr_t address, size_t size) {
    struct reader probe = {.readable_page = NO_PAGE};
    try_pages(&probe, address, size);
    return !probe.has_failed;
}

/* After a failure, everything reads as 0. */
static ALWAYS_INLINE uint64_t load(struct reader *reader, uintptr_t address, size_t size) {
    uint64_t value = 0;
    if (UNLIKELY(reader->is_on_trial)) {
        try_pages(reader, address, size);
    }
    if (LIKELY(!reader->has_failed)) {
        memcpy(&value, (const void *)address, size);
    }
    return value;
}

static ALWAYS_INLINE uintptr_t word_at(struct reader *reader, uintptr_t address) {
    return load(reader, address, sizeof(uintptr_t));
}

static ALWAYS_INLINE int32_t int_at(struct reader *reader, uintptr_t address) {
    return (int32_t)load(reader, address, sizeof(int32_t));
}

static ALWAYS_INLINE struct python_text read_text(struct reader *reader, uintptr_t string) {
    const struct python_layout *layout = reader->layout;
    uintptr_t body = string + layout->header_size;
    uint32_t state =
        (uint32_t)int_at(reader, body + PYTHON_STRING_STATE_AFTER) >> layout->string.kind_shift;
    uint32_t width = state & 7;
    bool is_compact = state & 8;
    bool is_ascii = state & 16;
    uintptr_t characters = !is_compact ? word_at(reader, string + layout->string.compact_size)
                           : is_ascii  ? string + layout->string.ascii_size
                                       : string + layout->string.compact_size;
    uint64_t length = word_at(reader, body + PYTHON_SIZE_AFTER);
    length = length < PYTHON_LONGEST_TEXT ? length : PYTHON_LONGEST_TEXT;
    reader->has_failed |= width != 1 && width != 2 && width != 4;
    if (UNLIKELY(reader->is_on_trial)) {
        try_pages(reader, characters, length * width);
    }
    return (struct python_text){(const void *)characters, (uint32_t)length, width};
}

static ALWAYS_INLINE struct line_table read_table(struct reader *reader, uintptr_t code) {
    const struct python_layout *layout = reader->layout;
    uintptr_t body = word_at(reader, code + layout->code.lines) + layout->header_size;
    struct line_table table = {layout->lines, (const uint8_t *)body + PYTHON_BYTES_AFTER,
                               word_at(reader, body + PYTHON_SIZE_AFTER),
                               (uint32_t)int_at(reader, code + layout->code.first_line)};
    reader->has_failed |= table.size > INT32_MAX;
    if (UNLIKELY(reader->is_on_trial)) {
        try_pages(reader, (uintptr_t)table.bytes, table.size);
    }
    return table;
}

static ALWAYS_INLINE int64_t read_offset(struct reader *reader, uintptr_t frame, uintptr_t code) {
    const struct python_layout *layout = reader->layout;
    if (layout->frame.index_unit != 0) {
        return (int64_t)int_at(reader, frame + layout->frame.instruction) *
               layout->frame.index_unit;
    }
    uintptr_t first = code + layout->code.size;
    int32_t copy = layout->code.copies != 0 ? int_at(reader, frame + layout->frame.copy_index) : 0;
    if (copy > 0) {
        first = word_at(reader, word_at(reader, code + layout->code.copies) + PYTHON_FIRST_COPY +
                                    (size_t)copy * sizeof(void *));
    }
    return (int64_t)(word_at(reader, frame + layout->frame.instruction) - first);
}

/* Returns false for a frame that has yet to begin, which Python's tracebacks leave out too. */
static ALWAYS_INLINE bool read_frame(struct reader *reader, uintptr_t frame, uint64_t owner,
                                     struct python_frame *found) {
    const struct python_layout *layout = reader->layout;
    uintptr_t code = word_at(reader, frame + layout->frame.code) & ~REFERENCE_TAG;
    uintptr_t type = word_at(reader, code + layout->header_size - PYTHON_TYPE_BEFORE);
    /* The type itself may have been copied into the program by the loader. */
    reader->has_failed |= word_at(reader, type + layout->header_size + PYTHON_TYPE_NAME_AFTER) !=
                          (uintptr_t)python.code_type_name;
    found->offset = read_offset(reader, frame, code);
    if (layout->code.first_traceable != 0 && owner != PYTHON_OWNER_GENERATOR &&
        found->offset < 2 * (int64_t)int_at(reader, code + layout->code.first_traceable)) {
        return false;
    }
    found->function = read_text(reader, word_at(reader, code + layout->code.name));
    found->file = read_text(reader, word_at(reader, code + layout->code.file));
    found->table = read_table(reader, code);
    found->anchor = 0;
    return true;
}

/* As the interpreter ends, it frees the state of each daemon thread under that thread's feet. It
 * leaves their frames alone, so what was read before it began to end stays good. */
static uintptr_t innermost_frame(struct reader *reader, uintptr_t *c_frame) {
    const struct python_layout *layout = reader->layout;
    uintptr_t thread = python.is_finalizing() ? 0 : (uintptr_t)python.own_thread();
    /* An embedding program may have deleted this thread's state from another thread. */
    if (thread == 0 || (thread != (uintptr_t)python.running_thread() &&
                        !can_read(thread, layout->thread.id + sizeof(uintptr_t)))) {
        return 0;
    }
    bool is_own = word_at(reader, thread + layout->thread.id) == (uintptr_t)pthread_self();
    bool is_indirect = layout->thread.c_frame != 0;
    uintptr_t first =
        word_at(reader, thread + (is_indirect ? layout->thread.c_frame : layout->thread.frame));
    atomic_thread_fence(memory_order_acquire);
    if (!is_own || python.is_finalizing()) {
        return 0;
    }
    *c_frame = first;
    return is_indirect && first != 0 ? word_at(reader, first + layout->thread.frame) : first;
}

uint32_t frames_read(struct python_frame *frames, uint32_t capacity) {
    const struct python_layout *layout = python.layout;
    struct reader reader = {
        layout, atomic_load_explicit(&proven_frames, memory_order_relaxed) < FRAMES_ON_TRIAL,
        .readable_page = NO_PAGE};
    uintptr_t c_frame = 0;
    uintptr_t frame = innermost_frame(&reader, &c_frame);
    uint32_t count = 0;
    uint32_t anchored = 0;
    for (uint32_t steps = 0; frame && count < capacity;
         frame = word_at(&reader, frame + layout->frame.previous)) {
        reader.has_failed |= ++steps > MOST_STEPS;
        uint64_t owner = layout->frame.owner ? load(&reader, frame + layout->frame.owner, 1) : 0;
        uintptr_t anchor = owner > PYTHON_LAST_REAL_OWNER ? frame : 0;
        count += anchor == 0 && read_frame(&reader, frame, owner, &frames[count]);
        if (layout->pairing == PAIRING_C_FRAME && c_frame != 0 &&
            load(&reader, frame + layout->frame.is_entry, 1)) {
            anchor = c_frame;
            c_frame = word_at(&reader, c_frame + layout->previous_c_frame);
        }
        while (anchor != 0 && anchored < count) {
            frames[anchored++].anchor = anchor;
        }
    }
    if (UNLIKELY(reader.is_on_trial)) {
        if (reader.has_failed && !python.is_finalizing()) {
            python_distrust();
        }
        atomic_fetch_add_explicit(&proven_frames, reader.has_failed ? 0 : count,
                                  memory_order_relaxed);
    }
    return reader.has_failed ? 0 : count;
}

void frames_encode(struct python_text text, char *buffer) {
    /* Python keeps a byte of a file's name that is not UTF-8 as a character in this range. */
    enum { FIRST_ESCAPE = 0xdc80, ESCAPES = 128 };
    for (uint32_t i = 0; i < text.length; i++) {
        uint32_t point = text.width == 1   ? ((const uint8_t *)text.characters)[i]
                         : text.width == 2 ? ((const uint16_t *)text.characters)[i]
                                           : ((const uint32_t *)text.characters)[i];
        if (point < 0x80 || point - FIRST_ESCAPE < ESCAPES) {
            *buffer++ = (char)point;
            continue;
        }
        unsigned following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
        *buffer++ = (char)(0xff80U >> following | point >> 6 * following);
        while (following-- > 0) {
            *buffer++ = (char)(0x80 | (point >> 6 * following & 0x3f));
        }
    }
    *buffer = '\0';
}

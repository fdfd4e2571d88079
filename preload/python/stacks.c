#include "python/stacks.h"

#include "base/frame.h"
#include "base/hash.h"
#include "base/system.h"
#include "ledger/sites.h"
#include "ledger/source_frames.h"
#include "python/frames.h"
#include "python/interpreter.h"
#include "unwind/registry.h"

#define RECENT_BITS 10

/* A code object may be freed, and another get its address. So lines are known by their content. */
struct recent_line {
    uint64_t hash; /* of all that the record was made from */
    uint32_t table_bytes;
    ledger_ref record;
};

struct python_room {
    uint64_t ledger_serial; /* of the ledger that the references are into */
    struct recent_line recent[1 << RECENT_BITS];
    /* The last stack that was whole: outermost first, each frame with the stack that ends there. */
    uint32_t known_count;
    struct {
        uint64_t frame;
        ledger_ref stack;
    } known[FRAME_MAX_DEPTH + 1];
    /* The rest serves one sample. */
    uint64_t woven[FRAME_MAX_DEPTH + 1];
    uintptr_t positions[FRAME_MAX_DEPTH + 1];
    struct python_frame frames[FRAME_MAX_DEPTH + 1];
    char function[4 * PYTHON_LONGEST_TEXT + 1], file[4 * PYTHON_LONGEST_TEXT + 1];
};

struct weaving {
    struct ledger *ledger;
    struct python_room *room;
    uint32_t next, end; /* of the Python frames */
    uint32_t count;     /* of the woven ones */
    bool is_cut, is_full;
    const void *hashed_file;
    uint64_t file_hash;
};

static ALWAYS_INLINE uint64_t mix(uint64_t hash, const unsigned char *first,
                                  const unsigned char *second, size_t width) {
    uint64_t words[2] = {0};
    memcpy(&words[0], first, width);
    memcpy(&words[1], second, width);
    uint128 product = (uint128)(words[0] ^ HASH_MULTIPLIER) * (words[1] ^ hash);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Hashing is most of what a frame costs, so this takes 16 bytes a step, and overlaps the last. */
static uint64_t hash_quickly(uint64_t hash, const void *bytes, size_t size) {
    const unsigned char *next = bytes;
    const unsigned char *end = next + size;
    hash = hash_combine(hash, size);
    for (; end - next > 16; next += 16) {
        hash = mix(hash, next, next + 8, 8);
    }
    return size >= 16  ? mix(hash, end - 16, end - 8, 8)
           : size >= 8 ? mix(hash, next, end - 8, 8)
           : size >= 4 ? mix(hash, next, end - 4, 4)
                       : hash_bytes(hash, next, size);
}

static uint64_t hash_text(uint64_t hash, struct python_text text) {
    return hash_quickly(hash + text.width, text.characters, (size_t)text.length * text.width);
}

static NOINLINE struct recent_line look_up(struct weaving *weaving,
                                           const struct python_frame *frame, uint64_t hash) {
    struct python_room *room = weaving->room;
    struct found_line found = lines_find(&frame->table, frame->offset);
    frames_encode(frame->function, room->function);
    frames_encode(frame->file, room->file);
    struct source_frame source = {room->function, room->file, found.line, frame->table.first_line};
    return (struct recent_line){hash_quickly(hash, frame->table.bytes, found.bytes_read),
                                found.bytes_read, source_frames_intern(weaving->ledger, &source)};
}

static ledger_ref record_of(struct weaving *weaving, const struct python_frame *frame) {
    if (frame->file.characters != weaving->hashed_file) {
        weaving->hashed_file = frame->file.characters;
        weaving->file_hash = hash_text(0, frame->file);
    }
    uint64_t place = (uint64_t)frame->table.first_line << 32 ^ (uint64_t)frame->offset;
    /* A search that ends at the end of a table would have gone on in a longer one. */
    uint64_t hash =
        hash_text(hash_combine(weaving->file_hash + frame->table.size, place), frame->function);
    struct recent_line *recent = &weaving->room->recent[hash >> (64 - RECENT_BITS)];
    if (UNLIKELY(recent->record == 0 || recent->table_bytes > frame->table.size ||
                 recent->hash != hash_quickly(hash, frame->table.bytes, recent->table_bytes))) {
        *recent = look_up(weaving, frame, hash);
    }
    return recent->record;
}

static void add_frame(struct weaving *weaving, uint64_t frame) {
    if (LIKELY(weaving->count < FRAME_MAX_DEPTH)) {
        weaving->room->woven[weaving->count++] = frame;
    } else {
        weaving->is_cut = true;
    }
}

static void add_python_frames(struct weaving *weaving, uint32_t end) {
    while (weaving->next < end) {
        ledger_ref record = record_of(weaving, &weaving->room->frames[weaving->next++]);
        weaving->is_full |= record == 0;
        add_frame(weaving, FRAME_MAKE(FRAME_RECORD_MODULE, record));
    }
}

static bool is_eval(uint64_t frame) {
    return frame - python.eval_frame < python.eval_size;
}

/* Returns the end of the Python frames that lie inside the native frame with this index. */
static uint32_t end_inside(const struct weaving *weaving, const uint64_t *native, uint32_t index,
                           uint32_t count) {
    const struct python_room *room = weaving->room;
    uint32_t end = weaving->next;
    if (python.layout->pairing == PAIRING_ONE_TO_ONE) {
        return end + (end < weaving->end && is_eval(native[index]));
    }
    uintptr_t low = room->positions[index];
    uintptr_t high = index + 1 < count ? room->positions[index + 1] : 0;
    /* Without a known end, a frame is told by its function. */
    bool is_open = high <= low && is_eval(native[index]);
    uintptr_t anchor = end < weaving->end ? room->frames[end].anchor : 0;
    if (anchor == 0 ? is_eval(native[index]) : anchor >= low && (anchor < high || is_open)) {
        while (end < weaving->end && room->frames[end].anchor == anchor) {
            end++;
        }
    }
    return end;
}

/* Python frames that no native one accounts for go outside the last of the interpreter's, or beyond
 * the end of a stack that is not whole. */
static void weave(struct weaving *weaving, const struct last_stack *last) {
    const uint64_t *native = last_stack_frames(last);
    bool is_too_deep = last_stack_is_too_deep(last);
    uint32_t count = is_too_deep ? last->depth : last->frame_count - last->has_marker;
    uint32_t outermost = count;
    if (!is_too_deep && !last->has_marker) {
        while (outermost > 0 && frame_module(native[--outermost]) != python.module->id) {
        }
    }
    last_stack_positions(last, weaving->room->positions, count);
    for (uint32_t i = 0; i < count; i++) {
        add_python_frames(weaving,
                          i == outermost ? weaving->end : end_inside(weaving, native, i, count));
        add_frame(weaving, native[i]);
    }
    /* Python knows the way on from where the native walk was lost. */
    if (last->has_marker && !is_too_deep) {
        add_frame(weaving, native[count]);
    }
    add_python_frames(weaving, weaving->end);
    weaving->is_cut |= is_too_deep;
}

static ledger_ref intern(struct ledger *ledger, struct python_room *room, uint32_t count) {
    uint32_t kept = 0;
    while (kept < count && kept < room->known_count &&
           room->known[kept].frame == room->woven[count - 1 - kept]) {
        kept++;
    }
    ledger_ref stack = kept > 0 ? room->known[kept - 1].stack : 0;
    for (; kept < count; kept++) {
        const uint64_t *frame = &room->woven[count - 1 - kept];
        if ((stack = sites_intern_frame(ledger, stack, frame, registry_describe)) == 0) {
            break;
        }
        room->known[kept].frame = *frame;
        room->known[kept].stack = stack;
    }
    room->known_count = kept;
    return stack;
}

/* A shared interpreter finds its running thread through the loader's table of thread-local data,
 * and the loader may be in the middle of growing that. A wrapper of malloc may lie between. */
static bool is_loaders_call(const struct last_stack *last) {
    enum { NEAREST_FRAMES = 3 };
    const struct image *loader =
        python.module->id != FRAME_MAIN_MODULE ? image_find_permanent(_r_debug.r_ldbase) : NULL;
    const struct module *module = loader ? loader->module : NULL;
    for (uint32_t i = 0; module && i < NEAREST_FRAMES && i < last->frame_count; i++) {
        if (frame_module(last_stack_frames(last)[i]) == module->id) {
            return true;
        }
    }
    return false;
}

/* Returns whether the thread's Python frames may be read, and sets `is_inside` if the interpreter's
 * code is on the stack. */
static bool may_read(const struct last_stack *last, bool *is_inside) {
    const uint64_t *native = last_stack_frames(last);
    uint64_t inside = 0;
    for (uint32_t i = 0; i < last->frame_count; i++) {
        if (native[i] == FRAME_SIGNAL) {
            return false;
        }
        inside = frame_module(native[i]) == python.module->id ? native[i] : inside;
    }
    *is_inside = inside != 0;
    return python.is_permanent
               ? *is_inside || last->has_marker || last_stack_is_too_deep(last)
               : *is_inside && registry_is_loaded(python.module,
                                                  python.bias + frame_address(inside), python.bias);
}

static struct python_room *prepare(struct python_room **slot, const struct ledger *ledger) {
    struct python_room *room = *slot ? *slot : (*slot = system_map(sizeof *room));
    if (room && UNLIKELY(room->ledger_serial != ledger->serial)) {
        if (room->ledger_serial != 0) {
            memset(room->recent, 0, sizeof room->recent);
        }
        room->known_count = 0;
        room->ledger_serial = ledger->serial;
    }
    return room;
}

static void note_state(struct ledger *ledger) {
    /* It is a statistic, so all access is relaxed. */
    _Atomic uint32_t *noted = &ledger_header(ledger)->python;
    enum python_state state = python_state();
    /* The wrappers of an earlier attachment may still be there, and sample nothing. */
    if (state == PYTHON_WITH_OBJECTS && python.mode != PYTHON_OBJECTS) {
        state = PYTHON_WITH_FRAMES;
    }
    uint32_t now = (uint32_t)state << 16 | python.version;
    if (atomic_load_explicit(noted, memory_order_relaxed) != now) {
        atomic_store_explicit(noted, now, memory_order_relaxed);
    }
}

NOINLINE bool python_find_stack(struct ledger *ledger, const struct last_stack *last,
                                struct python_room **room, ledger_ref *stack) {
    if (python.mode == PYTHON_OFF) {
        return false;
    }
    struct weaving weaving = {ledger};
    bool is_inside;
    if (python_is_readable() && !is_loaders_call(last) && may_read(last, &is_inside) &&
        (weaving.room = prepare(room, ledger))) {
        void (*on_chance)(void) = python.on_chance;
        if (on_chance && is_inside && python_thread_is_running()) {
            on_chance();
        }
        weaving.end = frames_read(weaving.room->frames, last->depth + 1);
    }
    note_state(ledger);
    if (weaving.end == 0) {
        return false;
    }
    weaving.is_cut = weaving.end > last->depth;
    weaving.end -= weaving.is_cut;
    weave(&weaving, last);
    *stack = weaving.is_full  ? 0
             : weaving.is_cut ? sites_intern_cut_stack(ledger, weaving.room->woven, weaving.count,
                                                       registry_describe)
                              : intern(ledger, weaving.room, weaving.count);
    return true;
}

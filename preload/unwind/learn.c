/* libunwind takes one step from made-up registers. Each is a marker: an origin in the high bits and
 * an offset in the low ones. Arithmetic changes the offset, and a load from a marked address gives
 * a marker with a new origin, so each of the caller's registers comes out showing how it was
 * computed. */
#include "unwind/learn.h"

#include "base/compiler.h"
#include "base/side_stack.h"
#include "base/system.h"
#include "unwind/fork_gate.h"
#include "unwind/machine.h"

#include <errno.h>
#include <libunwind.h>
#include <stdalign.h>
#include <string.h>

/* libunwind exports this for perf and the like, but declares it in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
                               unw_proc_info_t *procedure, int need_unwind_info, void *argument);

#ifdef __x86_64__
enum { REGISTER_IP = UNW_X86_64_RIP, REGISTER_FP = UNW_X86_64_RBP, REGISTER_LINK = -1 };
#else
enum {
    REGISTER_IP = UNW_AARCH64_PC,
    REGISTER_FP = UNW_AARCH64_X29,
    REGISTER_LINK = UNW_AARCH64_X30
};
#endif

#define ORIGIN_SHIFT 48
#define MOST_LOADS 32
/* This limit ends the endless loop that damaged unwind data can cause. */
#define MOST_READS 2000000
/* That leaves room for a host's replacements of the functions that libunwind calls. */
#define SIDE_STACK_SIZE ((size_t)64 << 10)

/* No address has these in its top bits. */
enum origin { FROM_SP = 0x7a00, FROM_FP, FROM_LINK, FROM_OTHER_REGISTER, FROM_FIRST_LOAD };

struct trial {
    const struct image *image;
    uintptr_t address;
    bool no_data;
    struct machine_instructions instructions;
    uintptr_t known_page; /* that has been found readable */
    unsigned reads;
    unsigned load_count;
    uint64_t loads[MOST_LOADS]; /* the marked addresses that were read */
    unw_cursor_t cursor;
};

static unw_addr_space_t space;

static uint64_t marker(unsigned origin) {
    return (uint64_t)origin << ORIGIN_SHIFT;
}

static unsigned origin_of(uint64_t value) {
    return (unsigned)((value + (UINT64_C(1) << (ORIGIN_SHIFT - 1))) >> ORIGIN_SHIFT);
}

/* Returns the address that `value` was loaded from, or 0 if it is anything but a plain load. */
static uint64_t source_of(const struct trial *trial, uint64_t value) {
    unsigned index = origin_of(value) - FROM_FIRST_LOAD;
    return index < trial->load_count && value == marker(origin_of(value)) ? trial->loads[index] : 0;
}

static NOINLINE int read_elsewhere(struct trial *trial, unw_word_t address, unw_word_t *value) {
    /* On Arm, libunwind first looks whether the code is a signal trampoline, which we know it is
     * not. */
    if (trial->reads == 1 && address == trial->address) {
        *value = 0;
        return 0;
    }
    if (origin_of(address) - FROM_SP < FROM_FIRST_LOAD - FROM_SP + MOST_LOADS) {
        if (trial->load_count == MOST_LOADS) {
            return -UNW_EINVAL;
        }
        trial->loads[trial->load_count] = address;
        *value = marker(FROM_FIRST_LOAD + trial->load_count++);
        return 0;
    }
    /* libunwind reads aligned words, which may stick out of a segment but not out of its page. */
    if (address % sizeof *value != 0 ||
        (!image_readable_bytes(trial->image, address, 0) &&
         !image_readable_bytes(trial->image, address + sizeof *value - 1, 0))) {
        return -UNW_EINVAL;
    }
    trial->known_page = address & ~(SYSTEM_SMALLEST_PAGE - 1);
    *value = machine_filter_word(&trial->instructions, address, *(const uint64_t *)address);
    return 0;
}

/* libunwind calls this for each byte that it wants. */
static int access_memory(unw_addr_space_t unused, unw_word_t address, unw_word_t *value, int write,
                         void *argument) {
    (void)unused;
    struct trial *trial = argument;
    if (write || ++trial->reads > MOST_READS) {
        return -UNW_EINVAL;
    }
    if ((address & ~(SYSTEM_SMALLEST_PAGE - sizeof *value)) != trial->known_page ||
        !trial->known_page) {
        return read_elsewhere(trial, address, value);
    }
    *value = machine_filter_word(&trial->instructions, address, *(const uint64_t *)address);
    return 0;
}

static int access_register(unw_addr_space_t unused, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument) {
    (void)unused;
    const struct trial *trial = argument;
    if (write) {
        return -UNW_EREADONLYREG;
    }
    *value = number == REGISTER_IP     ? trial->address
             : number == UNW_REG_SP    ? marker(FROM_SP)
             : number == REGISTER_FP   ? marker(FROM_FP)
             : number == REGISTER_LINK ? marker(FROM_LINK)
                                       : marker(FROM_OTHER_REGISTER);
    return 0;
}

struct table_entry {
    int32_t start, description; /* from the header */
};

/* Returns the last entry that starts at or before the offset, or else the first. */
static const struct table_entry *find_entry(const struct table_entry *first, size_t count,
                                            int64_t offset) {
    for (; count > 1; count -= count / 2) {
        first += first[count / 2].start <= offset ? count / 2 : 0;
    }
    return first;
}

/* Describes the address's entry of the sorted table in .eh_frame_hdr, in the one encoding that
 * linkers write. libunwind would search the table a byte at a time. */
static bool find_table(const struct image *image, uintptr_t address, unw_dyn_info_t *table) {
    struct table_header {
        uint8_t version, pointer_encoding, count_encoding, entry_encoding;
        int32_t frames;
        uint32_t count;
    } header;
    enum { UNSIGNED_4 = 0x03, SIGNED_4 = 0x0b, FROM_TABLE = 0x30 };
    const Elf64_Phdr *segment = image_header(image, PT_GNU_EH_FRAME);
    uintptr_t start = segment ? image->bias + segment->p_vaddr : 0;
    size_t size = segment ? image_readable_bytes(image, start, 0) : 0;
    if (size < sizeof header || start % alignof(struct table_entry) != 0) {
        return false;
    }
    memcpy(&header, (const void *)start, sizeof header);
    if (header.version != 1 || (header.pointer_encoding & 0x07) != UNSIGNED_4 ||
        header.count_encoding != UNSIGNED_4 || header.entry_encoding != (FROM_TABLE | SIGNED_4) ||
        header.count == 0 || header.count > (size - sizeof header) / sizeof(struct table_entry)) {
        return false;
    }
    const struct table_entry *entry =
        find_entry((const void *)(start + sizeof header), header.count, (int64_t)(address - start));
    *table = (unw_dyn_info_t){
        .start_ip = image->start,
        .end_ip = image->start + image->size,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = start, .table_data = (uintptr_t)entry, .table_len = 1},
    };
    return true;
}

static void note_instructions(struct trial *trial, const void *unwind_info) {
    /* This is how libunwind's description of a function begins. */
    struct {
        unw_word_t common_start, common_end, start, end;
    } bounds;
    memcpy(&bounds, unwind_info, sizeof bounds);
    if (image_readable_bytes(trial->image, bounds.start, 0) >= bounds.end - bounds.start) {
        trial->instructions = (struct machine_instructions){bounds.start, bounds.end, bounds.start};
    }
}

static int find_procedure(unw_addr_space_t own_space, unw_word_t address,
                          unw_proc_info_t *procedure, int need_unwind_info, void *argument) {
    struct trial *trial = argument;
    unw_dyn_info_t table;
    int result = -UNW_ENOINFO;
    if (image_holds(trial->image, address) && find_table(trial->image, address, &table)) {
        result =
            search_unwind_table(own_space, address, &table, procedure, need_unwind_info, argument);
    }
    if (result >= 0 && need_unwind_info && procedure->unwind_info) {
        note_instructions(trial, procedure->unwind_info);
    }
    trial->no_data = result == -UNW_ENOINFO;
    /* On -UNW_ENOINFO unw_step would go on to guess. */
    return trial->no_data ? -UNW_EINVAL : result;
}

static void release_procedure(unw_addr_space_t unused, unw_proc_info_t *procedure, void *argument) {
    (void)unused, (void)procedure, (void)argument;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind sets the signature. */
static int find_dynamic_list(unw_addr_space_t unused, unw_word_t *address, void *argument) {
    (void)unused, (void)address, (void)argument;
    return -UNW_ENOINFO;
}

static struct rule derive_rule(const struct trial *trial, struct unwind_registers caller,
                               bool signal, bool saves_at_base) {
    bool loaded = source_of(trial, caller.sp) != 0;
    bool in_link = caller.ip == marker(FROM_LINK);
    bool fp_saved = caller.fp != marker(FROM_FP);
    uint64_t cfa_source = loaded ? source_of(trial, caller.sp) : caller.sp;
    unsigned origin = origin_of(cfa_source);
    uint64_t base = marker(origin);
    uint64_t saves = saves_at_base ? base : caller.sp;

    int64_t cfa_offset = (int64_t)(cfa_source - base);
    int64_t ip_offset = in_link ? 0 : (int64_t)(source_of(trial, caller.ip) - saves);
    int64_t fp_offset =
        fp_saved ? (int64_t)(source_of(trial, caller.fp) - (loaded ? base : saves)) : 0;
    struct rule rule = {(int32_t)cfa_offset,
                        (int16_t)fp_offset,
                        (int8_t)(ip_offset / 8),
                        signal    ? RULE_SIGNAL
                        : loaded  ? RULE_CFA_LOADED
                        : in_link ? RULE_IN_LINK
                                  : RULE_PLAIN,
                        origin == FROM_FP,
                        saves_at_base,
                        fp_saved};
    bool fits = rule.cfa_offset == cfa_offset && rule.fp_offset == fp_offset &&
                (int64_t)rule.ip_slot * 8 == ip_offset;
    bool usable =
        (origin == FROM_SP || origin == FROM_FP) && (loaded ? fp_saved && !in_link : !signal);
    return fits && usable ? rule : (struct rule){.kind = RULE_UNUSABLE};
}

static bool procedure_starts_at(struct trial *trial, uintptr_t address) {
    unw_proc_info_t procedure = {0};
    return find_procedure(space, address, &procedure, 0, trial) >= 0 &&
           procedure.start_ip == address;
}

static struct rule step_once(struct trial *trial) {
    unw_cursor_t *cursor = &trial->cursor;
    int result = unw_init_remote(cursor, space, trial);
    if (result == 0 && (result = unw_step(cursor)) == 0) {
        return (struct rule){.kind = RULE_OUTERMOST};
    }
    if (trial->no_data) {
        return procedure_starts_at(trial, trial->address + 1) ? (struct rule){.kind = RULE_PLANTED}
                                                              : (struct rule){.kind = RULE_NO_DATA};
    }
    struct unwind_registers caller;
    if (result < 0 || unw_get_reg(cursor, UNW_REG_SP, &caller.sp) < 0 ||
        unw_get_reg(cursor, UNW_REG_IP, &caller.ip) < 0 ||
        unw_get_reg(cursor, REGISTER_FP, &caller.fp) < 0) {
        return (struct rule){.kind = RULE_UNUSABLE};
    }
    /* Arm's libunwind would answer for the caller, and read its code. */
    bool signal = REGISTER_LINK < 0 && unw_is_signal_frame(cursor) > 0;
    struct rule rule = derive_rule(trial, caller, signal, false);
    return rule.kind != RULE_UNUSABLE ? rule : derive_rule(trial, caller, signal, true);
}

static NOINLINE struct rule interpret(const struct image *image, uintptr_t address) {
#ifdef __x86_64__
    return step_once(&(struct trial){.image = image, .address = address});
#else
    /* Here libunwind's cursor and its own frames together would not fit a small fiber. */
    struct trial *trial = system_map(sizeof *trial);
    if (!trial) {
        return (struct rule){0};
    }
    trial->image = image;
    trial->address = address;
    struct rule rule = step_once(trial);
    system_unmap(trial, sizeof *trial);
    return rule;
#endif
}

struct question {
    const struct image *image;
    uintptr_t address;
    struct rule rule;
};

static void answer(void *argument) {
    struct question *question = argument;
    question->rule = interpret(question->image, question->address);
}

struct rule learn_rule(const struct image *image, uintptr_t address, enum learn_place place) {
    struct question question = {image, address};
    int saved_errno = errno;
    /* A handler that forked or jumped away would leave the gate with us inside. */
    uint64_t mask = system_block_signals();
    if (space && fork_gate_enter()) {
        if (place == LEARN_ON_SIDE_STACK) {
            side_stack_run(SIDE_STACK_SIZE, answer, &question);
        } else {
            answer(&question);
        }
        fork_gate_leave();
    }
    system_restore_signals(mask);
    errno = saved_errno;
    return question.rule;
}

bool learn_start(void) {
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = release_procedure,
                                 .get_dyn_info_list_addr = find_dynamic_list,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    space = unw_create_addr_space(&accessors, 0);
    if (!space) {
        return false;
    }
    unw_set_caching_policy(space, UNW_CACHE_NONE);
    return true;
}

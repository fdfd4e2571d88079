#include "attach/patching.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/error.h"
#include "target/tracee.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

/* A signal handler's frames are taken to be smaller than this. */
#define SEARCHED_STACK ((size_t)128 << 10)
#define LONGEST_SAMPLE CLOCK_SECOND
#define REMOVAL_ATTEMPTS 5

#define NOTE_FIELD(subject, name) ((subject)->note_address + offsetof(struct attach_note, name))

static bool poke_word(pid_t thread, uint64_t address, uint64_t word) {
    return tracee_poke(thread, address, &word, sizeof word);
}

/* Returns where the instruction at this address has been moved to, or 0 if it has not. */
static uint64_t moved_place(const struct hooks *hooks, uint64_t address) {
    for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
        uint64_t offset = address - hook->prologue.site;
        if (offset < PROLOGUE_JUMP_SIZE && hook->prologue.places[offset] != 0) {
            return hook_original(hook) + hook->prologue.places[offset];
        }
    }
    return 0;
}

/* A thread must not go on in the middle of a jump, now or when its signal handler returns. */
static bool move_thread(const struct hooks *hooks, pid_t thread, struct user_regs_struct *registers,
                        uint64_t *words) {
    ssize_t size =
        process_vm_readv(thread, &(struct iovec){words, SEARCHED_STACK}, 1,
                         &(struct iovec){(void *)(registers->rsp & -8UL), SEARCHED_STACK}, 1, 0);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *words; i++) {
        /* This first test spares nearly every word the search. */
        bool is_near = words[i] - hooks->room + INT32_MAX < UINT32_MAX;
        uint64_t place = is_near ? moved_place(hooks, words[i]) : 0;
        if (place != 0 &&
            !poke_word(thread, (registers->rsp & -8UL) + (size_t)i * sizeof *words, place)) {
            return false;
        }
    }
    registers->rip = moved_place(hooks, registers->rip);
    return registers->rip == 0 || ptrace(PTRACE_SETREGS, thread, 0L, registers) == 0;
}

/* A thread that libc did not start has none of our variables. */
static bool has_variables(pid_t thread, uint64_t descriptor, const struct attach_note *note) {
    uint64_t word;
    return tracee_peek(thread, descriptor + (uint64_t)note->mark_position, &word, sizeof word) &&
           (uint32_t)word == note->mark;
}

static bool prepare_threads(const struct hooks *hooks, const struct attach_note *note,
                            const struct pause *pause) {
    uint64_t *words = NEW(uint64_t, SEARCHED_STACK / sizeof(uint64_t));
    bool is_ready = true;
    FOR_EACH (thread, pause->threads) {
        struct user_regs_struct registers;
        /* What is left of an earlier attachment's countdown may be far too long for this one. */
        is_ready = is_ready && ptrace(PTRACE_GETREGS, thread->id, 0L, &registers) == 0 &&
                   move_thread(hooks, thread->id, &registers, words) &&
                   (!has_variables(thread->id, registers.fs_base, note) ||
                    poke_word(thread->id, registers.fs_base + (uint64_t)note->countdown, 0));
    }
    free(words);
    return is_ready;
}

/* Returns false unless the code there is `before` or `after`. */
static bool replace(pid_t thread, uint64_t address, uint64_t before, uint64_t after) {
    uint64_t word;
    return tracee_peek(thread, address, &word, sizeof word) &&
           ((word & HOOK_PATCH_MASK) == after ||
            ((word & HOOK_PATCH_MASK) == before &&
             poke_word(thread, address, (word & ~HOOK_PATCH_MASK) | after)));
}

/* A thread may still be in the stub from the last attachment, so that must not change. */
static bool write_stub(const struct subject *subject, pid_t thread, uint64_t address,
                       const uint8_t *stub) {
    uint64_t present[ATTACH_STUB_SIZE / sizeof(uint64_t)];
    if (system_read_at(subject->memory, present, sizeof present, address) != sizeof present) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(present); i++) {
        const uint8_t *word = stub + i * sizeof *present;
        if (memcmp(&present[i], word, sizeof *present) != 0 &&
            (present[i] != 0 ||
             !tracee_poke(thread, address + i * sizeof *present, word, sizeof *present))) {
            return false;
        }
    }
    return true;
}

bool patching_install(const struct hooks *hooks, const struct subject *subject,
                      const struct pause *pause) {
    pid_t thread = pause->threads.items[0].id;
    struct attach_patch patches[ATTACH_MOST_HOOKS];
    bool is_done = true;
    errno = 0;
    for (size_t i = 0; i < hooks->count; i++) {
        uint8_t stub[ATTACH_STUB_SIZE];
        patches[i] = hook_build(&hooks->items[i], &subject->note, stub);
        is_done = is_done && write_stub(subject, thread, hooks->items[i].stub, stub);
    }
    is_done = is_done && prepare_threads(hooks, &subject->note, pause) &&
              tracee_poke(thread, NOTE_FIELD(subject, patches), patches,
                          hooks->count * sizeof *patches) &&
              poke_word(thread, NOTE_FIELD(subject, patch_count), hooks->count);
    for (size_t i = 0; i < hooks->count; i++) {
        is_done =
            is_done && replace(thread, patches[i].address, patches[i].original, patches[i].patched);
    }
    return is_done || FAIL("its allocator's code cannot be changed: %s.",
                           errno != 0 ? strerror(errno) : "something else has changed it");
}

bool patching_has_leftovers(const struct subject *subject) {
    return subject->note.room != 0 && !subject->note.is_quiet;
}

struct removal {
    struct subject *subject;
    struct pause pause;
    VECTOR(uint64_t) busy; /* the busy_depth of each thread that is in the middle of a sample */
};

static bool is_busy(const struct subject *subject, uint64_t address) {
    uint32_t depth = 0;
    system_read_at(subject->memory, &depth, sizeof depth, address);
    return depth != 0;
}

static bool take_out(struct removal *removal) {
    struct subject *subject = removal->subject;
    const struct attach_note *note = &subject->note;
    pid_t thread = removal->pause.threads.items[0].id;
    if (!subject_read_note(subject) || !poke_word(thread, note->ledger_slot, 0)) {
        return FAIL("its memory cannot be written to.");
    }
    bool is_whole = true;
    for (const struct attach_patch *patch = note->patches;
         patch < note->patches + note->patch_count; patch++) {
        is_whole &= replace(thread, patch->address, patch->patched, patch->original);
    }
    FOR_EACH (each, removal->pause.threads) {
        struct user_regs_struct registers;
        if (ptrace(PTRACE_GETREGS, each->id, 0L, &registers) == 0 &&
            has_variables(each->id, registers.fs_base, note) &&
            is_busy(subject, registers.fs_base + (uint64_t)note->busy_depth)) {
            VECTOR_PUSH(removal->busy, registers.fs_base + (uint64_t)note->busy_depth);
        }
    }
    return is_whole || FAIL("something else has changed its allocator's code.");
}

static bool trace_removal(void *context) {
    struct removal *removal = context;
    bool is_done = pause_begin(&removal->pause) &&
                   (subject_is_there(removal->subject) || FAIL("it has ended.")) &&
                   take_out(removal);
    pause_end(&removal->pause);
    return is_done;
}

/* A sample that begins from now on finds no ledger, so each thread need be seen idle only once. */
static bool await_quiet(const struct removal *removal) {
    uint64_t deadline = clock_monotonic() + LONGEST_SAMPLE;
    FOR_EACH (address, removal->busy) {
        while (is_busy(removal->subject, *address)) {
            if (clock_monotonic() > deadline) {
                return false;
            }
            system_sleep(CLOCK_MILLISECOND / 10);
        }
    }
    return true;
}

bool patching_remove(struct subject *subject, uint64_t *paused) {
    bool is_done = false;
    bool has_straggler = false;
    for (int i = 0; !is_done && !has_straggler && i < REMOVAL_ATTEMPTS && subject_is_there(subject);
         i++) {
        /* A scan or a debugger may be tracing the process for a moment. */
        if (i > 0) {
            system_sleep(CLOCK_SECOND / REMOVAL_ATTEMPTS);
        }
        struct removal removal = {subject, {subject->pid, .is_impatient = true}};
        is_done = pause_run_tracer(trace_removal, &removal);
        has_straggler = removal.pause.has_straggler;
        *paused += removal.pause.length;
        subject->note.is_quiet = is_done && await_quiet(&removal);
        free(removal.busy.items);
    }
    if (subject->note.is_quiet) {
        subject->note.is_quiet =
            pwrite(subject->memory, &subject->note.is_quiet, sizeof subject->note.is_quiet,
                   (off_t)NOTE_FIELD(subject, is_quiet)) > 0;
    }
    return is_done || !subject_is_there(subject);
}

#include "attach/subject.h"

#include "base/system.h"
#include "base/text.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/loan.h"
#include "target/proc_ledger.h"
#include "target/refusal.h"
#include "target/status_file.h"
#include "target/still_plan.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define RESTART "Start it with heapprof run instead."

int subject_open_memory(pid_t pid) {
    int memory = open(temp_format("/proc/%d/mem", proc_live_thread(pid)), O_RDWR | O_CLOEXEC);
    if (memory < 0) {
        refusal_record(pid, errno);
    } else if (flock(memory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        error_record("another heapprof attach is beginning or ending there. Try again.");
        close(memory);
        memory = -1;
    }
    return memory;
}

static bool exports(const struct subject *subject, const struct loaded_object *object,
                    const char *name) {
    return link_map_find_entry(subject->memory, object, name, &(Elf64_Sym){0});
}

static const struct loaded_object *first_to_export(const struct subject *subject,
                                                   const char *name) {
    FOR_EACH (object, subject->objects) {
        if (exports(subject, object, name)) {
            return object;
        }
    }
    return NULL;
}

static bool check_state(pid_t thread) {
    struct status_file status;
    if (status_file_read(&status, thread) && *status_file_field(&status, "State") == 'T') {
        return FAIL("it is stopped, so none of its threads can load the library. "
                    "Let it go on first, with kill -CONT.");
    }
    unsigned unused;
    unsigned features = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    if (!(features & bit_OSXSAVE)) {
        return FAIL("this processor lacks XSAVE, which a borrowed thread needs. " RESTART);
    }
    return !loan_has_shadow_stack(thread) ||
           FAIL("it has a shadow stack, so none of its threads can be borrowed. " RESTART);
}

static bool is_for_x86_64(pid_t thread) {
    Elf64_Ehdr header = {.e_machine = EM_X86_64, .e_ident[EI_CLASS] = ELFCLASS64};
    int program = open(temp_format("/proc/%d/exe", thread), O_RDONLY | O_CLOEXEC);
    if (program >= 0) {
        system_read_at(program, &header, sizeof header, 0);
        close(program);
    }
    return header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64;
}

static enum subject_state explain_missing_glibc(const struct subject *subject) {
    bool has_glibcs_loader = false;
    bool has_musl = false;
    FOR_EACH (region, subject->map.regions) {
        has_glibcs_loader |= text_after_prefix(text_base_name(region->path), "ld-linux") != NULL;
        has_musl |= strstr(region->path, "musl") && region->is_executable;
    }
    if (!is_for_x86_64(subject->map.pid)) {
        error_record("it is no program for x86-64, and only those can be attached to.");
    } else if (has_glibcs_loader && link_map_auxiliary_value(subject->map.pid, AT_BASE) != 0) {
        error_record("its loader is still starting it. Try again.");
        return SUBJECT_STARTING;
    } else if (has_musl) {
        error_record("it uses musl, and heapprof needs glibc. Profile a build for glibc.");
    } else {
        error_record("it is linked statically, so it cannot load a library. Link it dynamically.");
    }
    return SUBJECT_REFUSED;
}

static bool check_glibc(const struct subject *subject, unsigned minor) {
    /* Each version that a library defines is one of its symbols too. */
    return exports(subject, subject->libc, temp_format("GLIBC_2.%u", minor)) ||
           FAIL("its glibc is older than 2.%u, which " ATTACH_LIBRARY " needs. Build heapprof on "
                "the process's own system, and start the process with heapprof run.",
                minor);
}

static bool check_allocator(struct subject *subject) {
    static const char *const marks[] = {"mcheck", "mallctl", "tc_malloc", "mi_malloc"};
    FOR_EACH (object, subject->objects) {
        if (object == subject->libc ||
            (object < subject->libc && exports(subject, object, "malloc"))) {
            VECTOR_PUSH(subject->allocators, object);
        }
    }
    const struct loaded_object *allocator = subject->allocators.items[0];
    if (exports(subject, allocator, "__interceptor_malloc")) {
        return FAIL("it is built with a sanitizer. Profile a build without -fsanitize.");
    }
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        subject->is_allocator_known |= exports(subject, allocator, marks[i]);
    }
    return allocator != subject->objects.items ||
           FAIL("it has a malloc linked into it, whose frees may be inlined and so go unseen. "
                "Link it to a shared allocator.");
}

static bool check_proc(pid_t thread) {
    return system_stat(temp_format("/proc/%d/root/proc/thread-self", thread), &(struct stat){0},
                       false) != -ENOENT ||
           FAIL("it has no /proc, by which it would load the library. "
                "Mount that where it runs, or start it with heapprof run.");
}

bool subject_read_note(struct subject *subject) {
    loaded_object_vector objects = link_map_read(subject->map.pid, subject->memory);
    FOR_EACH (object, objects) {
        if (strcmp(object->path, ATTACH_LIBRARY) == 0 && subject->note_address == 0) {
            subject->note_address =
                link_map_find_symbol(subject->memory, object, ATTACH_NOTE_SYMBOL);
        }
    }
    free(objects.items);
    struct attach_note *note = &subject->note;
    return subject->note_address == 0 ||
           (system_read_at(subject->memory, note, sizeof *note, subject->note_address) ==
                sizeof *note &&
            strncmp(note->edition, ATTACH_EDITION, sizeof note->edition) == 0 &&
            note->patch_count <= ATTACH_MOST_HOOKS) ||
           FAIL("another release of heapprof has been attached to it, and its library stays. "
                "Use that release, or restart the process.");
}

enum subject_state subject_survey(struct subject *subject, pid_t pid, int memory,
                                  unsigned glibc_minor) {
    pid_t thread = proc_live_thread(pid);
    *subject = (struct subject){pid, memory, {thread}, link_map_read(thread, memory)};
    if (!still_plan_read_map(&subject->map) || subject->map.regions.count == 0) {
        error_record("it is ending, or is a thread of the kernel's.");
        return SUBJECT_REFUSED;
    }
    subject->libc = first_to_export(subject, "gnu_get_libc_version");
    subject->loader = first_to_export(subject, "_rtld_global");
    if (!subject->libc || !subject->loader) {
        return explain_missing_glibc(subject);
    }
    return check_state(thread) && check_glibc(subject, glibc_minor) && check_allocator(subject) &&
                   subject_read_note(subject) && (subject->note_address || check_proc(thread))
               ? SUBJECT_READY
               : SUBJECT_REFUSED;
}

void subject_free(struct subject *subject) {
    still_free(&subject->map);
    free(subject->objects.items);
    free(subject->allocators.items);
    *subject = (struct subject){0};
}

bool subject_is_there(const struct subject *subject) {
    char byte;
    return system_read_at(subject->memory, &byte, 1, subject->libc->dynamic_section) == 1;
}

bool subject_is_in(const struct subject *subject, const struct loaded_object *object,
                   uint64_t address) {
    const struct region *known = still_region_at(&subject->map, object->dynamic_section);
    const struct region *region = still_region_at(&subject->map, address);
    return known && region && region->path == known->path;
}

uint64_t subject_find_in_libc(const struct subject *subject, const char *name) {
    return link_map_find_symbol(subject->memory, subject->libc, name);
}

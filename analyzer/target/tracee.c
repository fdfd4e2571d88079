#include "target/tracee.h"

#include "base/system.h"
#include "base/text.h"
#include "support/temp.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

#define MOST_SEGMENTS 32

bool tracee_peek(pid_t thread, uint64_t address, void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += sizeof(long)) {
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, thread, address + done, 0L);
        if (errno != 0) {
            return false;
        }
        memcpy((char *)bytes + done, &word, sizeof word);
    }
    return true;
}

bool tracee_poke(pid_t thread, uint64_t address, const void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)bytes + done, sizeof word);
        if (ptrace(PTRACE_POKEDATA, thread, address + done, word) != 0) {
            return false;
        }
    }
    return true;
}

/* An earlier command may have written any part of the stub. Other bytes may be in use by someone.
 */
static bool write_stub(pid_t thread, uint64_t address, const uint64_t *stub, size_t size) {
    bool is_there = true;
    for (size_t i = 0; i < size / sizeof *stub; i++) {
        uint64_t word;
        if (!tracee_peek(thread, address + i * sizeof word, &word, sizeof word) ||
            (word != 0 && word != stub[i])) {
            return false;
        }
        is_there &= word == stub[i];
    }
    return is_there || tracee_poke(thread, address, stub, size);
}

/* Returns where the stub fits in the module that starts with this region, or 0. */
static uint64_t find_padding(const struct still *still, pid_t thread, const struct region *first,
                             size_t distance) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    if (!tracee_peek(thread, first->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MOST_SEGMENTS ||
        !tracee_peek(thread, first->start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments)) {
        return 0;
    }
    uint64_t bias = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0) {
            bias = first->start - segment->p_vaddr;
        }
        uint64_t end = bias + segment->p_vaddr + segment->p_memsz;
        const struct region *code = still_region_at(still, end);
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) && code &&
            code->path == first->path && code->is_executable && !code->is_shared &&
            code->end - end >= distance && code->end - end < still->page_size) {
            return code->end - distance;
        }
    }
    return 0;
}

static bool is_never_unloaded(const char *path, const char *program) {
    const char *name = text_base_name(path);
    return strcmp(path, program) == 0 || text_after_prefix(name, "ld-linux-x86-64.so") ||
           text_after_prefix(name, "libc.so.6");
}

uint64_t tracee_place_stub(const struct still *still, pid_t thread, const uint64_t *stub,
                           size_t size, size_t distance) {
    char program[PATH_MAX] = "";
    system_read_link(temp_format("/proc/%d/exe", thread), program, sizeof program);
    /* From the top, so that the loader and libc come before the program. */
    for (size_t i = still->regions.count; i-- > 0;) {
        const struct region *region = &still->regions.items[i];
        if (region->file_offset == 0 && region->path[0] == '/' &&
            is_never_unloaded(region->path, program)) {
            uint64_t address = find_padding(still, thread, region, distance);
            if (address != 0 && write_stub(thread, address, stub, size)) {
                return address;
            }
        }
    }
    return 0;
}

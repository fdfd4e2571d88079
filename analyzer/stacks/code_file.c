#include "stacks/code_file.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/file.h"
#include "support/temp.h"
#include "target/proc.h"
#include "target/stat_file.h"

#include <dwarf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SEGMENTS 64

static const void *bytes_of(Elf *elf, const Elf64_Phdr *segment) {
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    return data ? data->d_buf : NULL;
}

/* Every linker writes the table of starts in this one form. */
static void find_starts(struct code_file *file, const Elf64_Phdr *segment, const uint8_t *table) {
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { HEADER_WORDS = 3 };
    size_t words = segment->p_filesz / sizeof(int32_t);
    if (words >= HEADER_WORDS && (uintptr_t)table % sizeof(int32_t) == 0 &&
        memcmp(table, usual, sizeof usual) == 0) {
        file->starts = (const int32_t *)table + HEADER_WORDS;
        file->start_count = (uint32_t)file->starts[-1];
        file->start_count = file->start_count <= (words - HEADER_WORDS) / 2 ? file->start_count : 0;
        file->starts_base = segment->p_vaddr;
    }
}

static bool describe(struct code_file *file) {
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    const Elf64_Phdr *segments = header ? elf64_getphdr(file->elf) : NULL;
    if (!segments || header->e_phnum > MOST_SEGMENTS) {
        return false;
    }
    struct module *module = &file->module;
    const void *table = NULL;
    size_t table_size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        const void *notes = segment->p_type == PT_NOTE ? bytes_of(file->elf, segment) : NULL;
        if (notes && module->build.id_size == 0) {
            module_find_build_id(&module->build, notes, segment->p_filesz, segment->p_align);
        } else if (segment->p_type == PT_GNU_EH_FRAME && (table = bytes_of(file->elf, segment))) {
            table_size = segment->p_filesz;
            find_starts(file, segment, table);
        } else if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
                   module->segment_count < MODULE_MAX_SEGMENTS) {
            module->segments[module->segment_count++] =
                (struct module_segment){segment->p_vaddr, segment->p_memsz, segment->p_offset};
        }
    }
    if (module->build.id_size == 0) {
        table_size = table_size < MODULE_FINGERPRINT_BYTES ? table_size : MODULE_FINGERPRINT_BYTES;
        module->build.fingerprint =
            module_fingerprint(segments, header->e_phnum, table, table_size);
    }
    file->entry = header->e_entry;
    file->tables = dwarf_getcfi_elf(file->elf);
    return true;
}

static void read_debug_tables(struct code_file *file) {
    Elf_Scn *section = sections_find(file->elf, ".debug_frame", NULL);
    if (section) {
        /* Each of these does nothing to a section that is not compressed in its way. */
        elf_compress(section, 0, 0);
        elf_compress_gnu(section, 0, 0);
        const struct named_slice part = {".debug_frame", sections_contents(section)};
        file->debug_tables = sections_assemble(file->elf, &part, 1);
    }
}

static bool is_the_file(const struct code_file *file, const char *path, struct stat *status) {
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == file->inode;
}

static bool read_from_path(struct code_file *file, const char *path) {
    struct stat status;
    int descriptor =
        is_the_file(file, path, &status) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (descriptor < 0) {
        return false;
    }
    file->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    bool is_read = describe(file);
    if (is_read) {
        read_debug_tables(file);
    }
    elf_cntl(file->elf, ELF_C_FDDONE);
    if (is_read && strcmp(path, file->path) != 0) {
        file->descriptor = descriptor;
    } else {
        close(descriptor);
    }
    if (!is_read) {
        elf_end(file->elf);
        file->elf = NULL;
    }
    return is_read;
}

/* The segments that are never written still look as they do in the file. */
static void copy_image(struct code_file *file, int memory, uint64_t start) {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    if (system_read_at(memory, &header, sizeof header, start) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS) {
        return;
    }
    system_read_at(memory, segments, header.e_phnum * sizeof *segments, start + header.e_phoff);
    size_t size = sizeof header;
    uint64_t bias = start;
    for (Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) ||
            segment->p_offset > FILE_LARGEST || segment->p_filesz > FILE_LARGEST) {
            segment->p_filesz = segment->p_offset = 0;
        } else if (segment->p_offset == 0) {
            bias = start - segment->p_vaddr;
        }
        size_t end = segment->p_offset + segment->p_filesz;
        size = end > size ? end : size;
    }
    char *image = file->image = NEW(char, size);
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        system_read_at(memory, image + segment->p_offset, segment->p_filesz,
                       bias + segment->p_vaddr);
    }
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(image, &header, sizeof header);
    file->elf = elf_memory(image, size);
}

static bool read_from_memory(struct code_file *file, pid_t pid, uint64_t header) {
    int memory = open(temp_format("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    if (memory >= 0) {
        copy_image(file, memory, header);
        close(memory);
    }
    return describe(file);
}

/* Our own root is the better one if it leads to the file, since it outlasts the process. */
static const char *choose_root(const struct code_file *file, pid_t pid) {
    const char *root = temp_format("/proc/%d/root", pid);
    struct stat theirs;
    struct stat ours;
    bool is_inside = is_the_file(file, temp_format("%s%s", root, file->path), &theirs);
    bool is_here = is_the_file(file, file->path, &ours);
    return is_here && (!is_inside || ours.st_dev == theirs.st_dev) ? "" : root;
}

void code_file_read(struct code_file *file, pid_t pid, uint64_t header) {
    elf_version(EV_CURRENT);
    if (strcmp(file->path, CODE_VDSO) == 0) {
        pid = getpid();
        header = getauxval(AT_SYSINFO_EHDR);
    }
    file->root = memory_copy_text(choose_root(file, pid));
    file->module.first_seen = clock_calendar();
    bool is_read = read_from_path(file, temp_format("%s%s", file->root, file->path)) ||
                   read_from_path(file, temp_format("/proc/%d/exe", pid)) ||
                   (header != 0 && read_from_memory(file, pid, header));
    file->kind = is_read ? CODE_ELF : CODE_UNREADABLE;
}

void code_file_make_generated(struct code_file *file, pid_t pid, pid_t thread) {
    const char *root = temp_format("/proc/%d/root", thread);
    struct stat theirs;
    struct stat ours;
    bool has_own_directory = stat(temp_format("%s/tmp", root), &theirs) == 0 &&
                             stat("/tmp", &ours) == 0 &&
                             (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
    struct proc_status status;
    struct stat_file times;
    file->kind = CODE_GENERATED;
    file->root = memory_copy_text(has_own_directory ? root : "");
    file->own_pid = proc_read_status(pid, &status) ? status.own_pid : pid;
    file->started = clock_calendar() - (stat_file_read(&times, pid, 0) ? times.age : 0);
}

void code_file_free(struct code_file *file) {
    FOR_EACH (rule, file->rules) {
        free(*rule);
    }
    free(file->rules.items);
    keyed_free(&file->addresses);
    if (file->tables) {
        dwarf_cfi_end(file->tables);
    }
    sections_free_assembled(&file->debug_tables);
    elf_end(file->elf);
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    free(file->image);
    free(file->path);
    free(file->root);
    free(file);
}

uint64_t code_file_address(const struct code_file *file, uint64_t offset) {
    for (uint32_t i = 0; i < file->module.segment_count; i++) {
        const struct module_segment *segment = &file->module.segments[i];
        if (offset - segment->file_offset < segment->size) {
            return offset - segment->file_offset + segment->address;
        }
    }
    return offset;
}

Dwarf_Frame *code_file_rule(struct code_file *file, uint64_t address) {
    if (file->kind != CODE_ELF) {
        return NULL;
    }
    uint32_t number = keyed_add(&file->addresses, &address, sizeof address);
    if (number == file->rules.count) {
        Dwarf_Frame *rule;
        bool is_found =
            dwarf_cfi_addrframe(file->tables, address, &rule) == 0 ||
            dwarf_cfi_addrframe(dwarf_getcfi(file->debug_tables.dwarf), address, &rule) == 0;
        VECTOR_PUSH(file->rules, is_found ? rule : NULL);
    }
    return file->rules.items[number];
}

uint64_t code_file_function(struct code_file *file, uint64_t address) {
    int64_t distance = (int64_t)(address - file->starts_base);
    size_t below = 0;
    for (size_t above = file->start_count; below < above;) {
        size_t middle = (below + above) / 2;
        if (file->starts[2 * middle] <= distance) {
            below = middle + 1;
        } else {
            above = middle;
        }
    }
    /* Without a rule, the address lies beyond that function's end. The table has no starts for the
     * rules of debug data. */
    return below > 0 && !file->debug_tables.dwarf && code_file_rule(file, address)
               ? file->starts_base + (uint64_t)(int64_t)file->starts[2 * (below - 1)]
               : 0;
}

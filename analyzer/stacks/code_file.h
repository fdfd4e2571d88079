/* A program or library that other processes run: its build, its functions' starts and its unwind
 * tables. All of that is copied, so nothing that happens to the file afterwards matters. */
#ifndef HEAPPROF_STACKS_CODE_FILE_H
#define HEAPPROF_STACKS_CODE_FILE_H

#include "base/module.h"
#include "support/keyed.h"
#include "support/memory.h"
#include "symbols/sections.h"

#include <elfutils/libdw.h>
#include <sys/types.h>

/* The kernel's own library in every process has this for a path. */
#define CODE_VDSO "[vdso]"

enum code_kind {
    CODE_NOT_YET_READ,
    CODE_ELF,
    CODE_UNREADABLE, /* its frames have offsets in the file */
    CODE_GENERATED,  /* all such code of one process; its frames have addresses in memory */
};

struct code_file {
    enum code_kind kind;
    char *path; /* as the process knows it */
    uint64_t inode;
    char *root; /* what goes before the path to reach the file from here, once it has been read */
    int descriptor; /* kept if the file can be reached only through its process, or else -1 */
    /* Generated code has the id that its process knows, and when that began, on the calendar. */
    pid_t own_pid;
    uint64_t started;
    struct module module;
    uint64_t entry;

    /* The rest is this module's own. */
    Elf *elf;
    void *image;
    Dwarf_CFI *tables;
    struct assembled_dwarf debug_tables; /* Go has only these, which are not loaded with the code */
    const int32_t *starts;               /* pairs, of which the first is a function's start */
    size_t start_count;
    uint64_t starts_base;
    struct keyed addresses;
    VECTOR(Dwarf_Frame *) rules; /* by the number of the address */
};

/* Reads the file, and sets its kind. If it is gone or has been replaced, what the process has in
 * memory is read instead. `header` is where that begins, or 0 if it is not known. */
void code_file_read(struct code_file *file, pid_t pid, uint64_t header);
/* Makes it stand for the code that this process has generated. */
void code_file_make_generated(struct code_file *file, pid_t pid, pid_t thread);
void code_file_free(struct code_file *file);

/* Returns the address, as the file numbers it, of the code at this offset in the file. */
uint64_t code_file_address(const struct code_file *file, uint64_t offset);
/* Returns how to find the caller of the code at this address, or NULL. The file owns the result. */
Dwarf_Frame *code_file_rule(struct code_file *file, uint64_t address);
/* Returns where the function at the address begins, or 0 if the unwind tables do not say. */
uint64_t code_file_function(struct code_file *file, uint64_t address);

#endif

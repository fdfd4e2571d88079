/* The program and libraries of a still copy. */
#ifndef HEAPPROF_SCAN_MODULES_H
#define HEAPPROF_SCAN_MODULES_H

#include "symbols/variables.h"
#include "target/still.h"

struct scanned_module {
    const char *path;
    uint64_t start, end; /* with the zeroed data that follows the file's */
    uint64_t bias;
    bool is_program;
    struct variables variables; /* none if the file is gone */
};

typedef VECTOR(struct scanned_module) module_vector;

module_vector modules_read(const struct still *still, const struct debug_search *search);
void modules_free(module_vector *modules);

/* Returns the first module whose file's name begins so, or NULL. */
const struct scanned_module *modules_find(const module_vector *modules, const char *beginning);

#endif

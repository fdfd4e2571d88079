#include "scan/modules.h"

#include "base/system.h"
#include "base/text.h"
#include "target/capture.h"

#include <string.h>

/* Returns the index after the last region that maps the same file, or 0 if none of them is code. */
static size_t end_of_module(const struct still *still, size_t first) {
    const struct region *regions = still->regions.items;
    bool has_code = false;
    size_t end = first;
    for (size_t i = first; i < still->regions.count; i++) {
        if (strcmp(regions[i].path, regions[first].path) == 0) {
            has_code |= regions[i].is_executable;
            end = i + 1;
        } else if (*regions[i].path || regions[i].is_readable) {
            break;
        }
    }
    return has_code ? end : 0;
}

static void read_variables(struct scanned_module *module, const char *directory,
                           const struct debug_search *usual) {
    struct debug_search search = *usual;
    search.sysroot = search.sysroot ? search.sysroot : capture_root_of_files(directory);
    /* The map adds " (deleted)" to the path of a file that was replaced, so that one is not found.
     */
    const char *path = module->is_program ? temp_format("%s/exe", directory)
                                          : temp_format("%s%s", search.sysroot, module->path);
    struct variables *variables = &module->variables;
    if (variables_read(variables, path, module->path, &search)) {
        module->bias = module->start - variables->first_address;
        module->end = module->bias + variables->end_address;
    }
}

module_vector modules_read(const struct still *still, const struct debug_search *search) {
    const char *directory = temp_format("/proc/%d", still->pid);
    char program[PATH_MAX];
    bool is_running =
        system_read_link(temp_format("%s/exe", directory), program, sizeof program) == 0;
    module_vector modules = {0};
    for (size_t i = 0; i < still->regions.count; i++) {
        const struct region *region = &still->regions.items[i];
        size_t end = region->path[0] == '/' && region->file_offset == 0 && !region->is_shared
                         ? end_of_module(still, i)
                         : 0;
        if (end == 0) {
            continue;
        }
        struct scanned_module module = {region->path, region->start,
                                        still->regions.items[end - 1].end,
                                        .is_program = strcmp(region->path, program) == 0};
        /* Once the process is gone, its paths may lead to other files than it had. */
        if (is_running) {
            read_variables(&module, directory, search);
        }
        VECTOR_PUSH(modules, module);
        i = end - 1;
    }
    return modules;
}

void modules_free(module_vector *modules) {
    FOR_EACH (module, *modules) {
        variables_free(&module->variables);
    }
    free(modules->items);
}

const struct scanned_module *modules_find(const module_vector *modules, const char *beginning) {
    FOR_EACH (module, *modules) {
        if (text_after_prefix(text_base_name(module->path), beginning)) {
            return module;
        }
    }
    return NULL;
}

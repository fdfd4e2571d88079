/* Gives each module an id that lasts as long as the process, loaded or not. A module is one build
 * at one path. Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_REGISTRY_H
#define HEAPPROF_UNWIND_REGISTRY_H

#include "base/module.h"
#include "unwind/image.h"

/* Registers the main program as FRAME_MAIN_MODULE. Call it once, after image_start. */
void registry_start(void);

/* Has this called for each library as it gets its id. Call it before the first walk. */
void registry_watch(void (*on_new)(const struct image *image, const struct module *module));

/* Returns the image's module, or NULL if there is no memory or no id left. */
const struct module *registry_identify(struct image *image);

/* Returns whether the code at `address`, which is on the caller's stack, is still that module's. */
bool registry_is_loaded(const struct module *module, uintptr_t address, uintptr_t bias);

/* Returns the module and its path, which are never freed. */
const struct module *registry_describe(uint32_t id, const char **path);

#endif

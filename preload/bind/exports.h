/* Which loaded image exports a function. Unlike dlsym, this takes no lock, allocates nothing and
 * leaves dlerror alone. Safe inside malloc and signal handlers, unless it says otherwise. */
#ifndef HEAPPROF_BIND_EXPORTS_H
#define HEAPPROF_BIND_EXPORTS_H

#include "unwind/image.h"

struct export {
    void *address; /* NULL if there is none */
    const struct image *image;
};

void *exports_find_in(const struct image *image, const char *name);

/* These two find the first definition among the images that came with the program. One looks in
 * those that the loader searches before ours, and the other in those after ours. */
struct export exports_find_ahead(const char *name);
struct export exports_find_behind(const char *name);

/* Looks in every image but ours, including dlopen's private ones. This takes the loader's lock. */
void *exports_find_anywhere(const char *name);

/* Stops exporting each of our functions that no image behind us defines, so that what dlopen loads
 * binds as it would without us. Call it only at start-up. Returns false if the system does not let
 * us. */
bool exports_withdraw_unless_behind(const char *const *names, size_t count);

#endif

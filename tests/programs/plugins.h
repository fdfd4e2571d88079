/* Loading builds of plugin.c. Include scenario.h first. */
#ifndef PLUGINS_H
#define PLUGINS_H

#include <dlfcn.h>

struct plugin {
    void *handle;
    void *(*allocate)(size_t size);
};

static inline struct plugin load_plugin(const char *path, int flags) {
    void *handle = dlopen(path, RTLD_NOW | flags);
    CHECK(handle);
    return (struct plugin){handle, (void *(*)(size_t))dlsym(handle, "plugin_allocate")};
}

#endif

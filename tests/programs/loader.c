/* Programs that use the dynamic loader. The first argument is a plugin. */
#include "many_sites.h"
#include "scenario.h"

#include "plugins.h"

#include <link.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

static sem_t loader_locked, allocated;
static struct plugin plugin;

MALLOC_SITE(in_callback)
MALLOC_SITE(beside_callback)

static int wait_in_callback(struct dl_phdr_info *image, size_t size, void *unused) {
    (void)image, (void)size, (void)unused;
    in_callback(CERTAIN);
    sem_post(&loader_locked);
    sem_wait(&allocated);
    return 1;
}

static void *allocate_while_locked(void *unused) {
    free(plugin.allocate(1));
    sem_post(&allocated);
    sem_wait(&loader_locked);
    beside_callback(CERTAIN);
    plugin.allocate(CERTAIN);
    dump_to("meanwhile.pb.gz");
    sem_post(&allocated);
    return unused;
}

SCENARIO(callback_waits_for_allocating_thread) {
    plugin = load_plugin(arguments[0], 0);
    pthread_t thread = start_thread(allocate_while_locked, NULL);
    sem_wait(&allocated);
    dl_iterate_phdr(wait_in_callback, NULL);
    join_thread(thread);
}

static int allocate_in_callback(struct dl_phdr_info *image, size_t size, void *site) {
    (void)image, (void)size;
    free(allocate_at((*(unsigned *)site)++, 600 * KIB));
    return 0;
}

static void *use_loader(void *index) {
    for (unsigned i = 0, site = 0; i < 500; i++) {
        if ((long)index % 2) {
            dl_iterate_phdr(allocate_in_callback, &site);
        } else {
            struct plugin own = load_plugin(arguments[0], 0);
            free(own.allocate(CERTAIN));
            dlclose(own.handle);
        }
    }
    return NULL;
}

SCENARIO(iterate_and_load_at_once) {
    run_threads(4, use_loader);
}

static struct plugin many[50];
static atomic_int loaded;

static void *use_each_as_it_comes(void *unused) {
    for (int i = 0; i < 50; i++) {
        while (loaded <= i) {
            free(beside_callback(100));
            sched_yield();
        }
        many[i].allocate(CERTAIN);
    }
    return unused;
}

/* Takes 50 plugins. */
SCENARIO(load_many) {
    pthread_t threads[] = {start_thread(use_each_as_it_comes, NULL),
                           start_thread(use_each_as_it_comes, NULL)};
    for (; loaded < 50; loaded++) {
        many[loaded] = load_plugin(arguments[loaded], 0);
    }
    join_thread(threads[0]);
    join_thread(threads[1]);
}

/* Leaks one block more in each plugin than in the one before. With two files for a step, the
 * second is first renamed to the first. */
SCENARIO(leak_in_each_and_unload) {
    void *first_address = NULL;
    for (int i = 0; arguments[i]; i++) {
        char *replacement = strchr(arguments[i], '=');
        if (replacement) {
            *replacement++ = '\0';
            CHECK(rename(replacement, arguments[i]) == 0);
        }
        plugin = load_plugin(arguments[i], 0);
        first_address = first_address ? first_address : (void *)plugin.allocate;
        printf("%s\n", first_address == (void *)plugin.allocate ? "same address" : "elsewhere");
        for (int block = 0; block <= i; block++) {
            plugin.allocate(CERTAIN);
        }
        dlclose(plugin.handle);
    }
}

SCENARIO(leak_and_wait) {
    plugin = load_plugin(arguments[0], 0);
    CHECK(chdir("/") == 0);
    plugin.allocate(CERTAIN);
    beside_callback(CERTAIN);
    pause_for_test();
}

MALLOC_SITE(freed_unseen)
MALLOC_SITE(at_same_address)

SCENARIO(free_behind_our_back) {
    plugin = load_plugin(arguments[0], RTLD_DEEPBIND);
    void (*release)(void *) = (void (*)(void *))dlsym(plugin.handle, arguments[1]);
    /* The profiler maps memory at its first samples, and might take the address. */
    void *blocks[4];
    for (volatile int i = 0; i < 2; i++) {
        blocks[2 * i] = freed_unseen(CERTAIN);
        (i == 0 ? free : release)(blocks[2 * i]);
        blocks[2 * i + 1] = at_same_address(CERTAIN);
    }
    CHECK(blocks[2] == blocks[3]);
}

SCENARIO(open_sibling) {
    plugin = load_plugin(arguments[0], 0);
    void *(*open_from_plugin)(const char *) =
        (void *(*)(const char *))dlsym(plugin.handle, "plugin_open");
    CHECK(open_from_plugin("$ORIGIN/sibling.so") && open_from_plugin("by_runpath.so"));
}

/* Takes a C++ library, the name of a function in it, and that function's argument. */
SCENARIO(call_cxx_plugin) {
    CHECK(!dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD) || arguments[3]);
    void (*function)(size_t) =
        (void (*)(size_t))dlsym(load_plugin(arguments[0], 0).handle, arguments[1]);
    CHECK(function);
    function((size_t)number_argument(2));
}

static atomic_bool unloaded;
static atomic_long made_in_plugin;

static void *use_plugin(void *unused) {
    for (; !unloaded; made_in_plugin++) {
        free(plugin.allocate(100));
    }
    return unused;
}

/* The heap that held the loader's records of these plugins is given back to the kernel. */
static void load_and_unload(int count, void (*meanwhile)(void)) {
    void *padding[30];
    for (int i = 0; i < count; i++) {
        padding[i] = malloc(60 * KIB);
        many[i] = load_plugin(arguments[1 + i], 0);
    }
    meanwhile();
    for (int i = count - 1; i >= 0; i--) {
        CHECK(dlclose(many[i].handle) == 0);
        free(padding[i]);
    }
}

static pthread_t users[3];

static void start_using_plugin(void) {
    plugin = load_plugin(arguments[0], 0);
    unloaded = false;
    for (int i = 0; i < 3; i++) {
        users[i] = start_thread(use_plugin, NULL);
    }
}

static void do_nothing(void) {
}

/* Takes 31 plugins. The first is in use while those that came before and after it go. */
SCENARIO(unload_around_a_busy_plugin) {
    for (int round = 0; round < 30; round++) {
        load_and_unload(30, start_using_plugin);
        for (int i = 0; i < 20; i++) {
            load_and_unload(4, do_nothing);
        }
        unloaded = true;
        for (int i = 0; i < 3; i++) {
            join_thread(users[i]);
        }
        dlclose(plugin.handle);
    }
    printf("%ld\n", (long)made_in_plugin);
}

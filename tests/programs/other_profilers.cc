// A program for jemalloc's and gperftools' profilers to profile. With TCMALLOC defined it also asks
// for tcmalloc's dumps, and with REBUILT defined its functions lie elsewhere.
#include "site.h"

#include <csignal>
#include <cstdio>
#include <string>
#include <unistd.h>

#ifdef TCMALLOC
#include <gperftools/malloc_extension.h>
#endif

static void *volatile kept;

#ifdef REBUILT
SITE void newcomer() {
    std::printf("%d %d %d\n", getpid(), getppid(), getuid());
}
#endif

SITE void small_blocks() {
    for (int i = 0; i < 100000; i++) {
        kept = malloc(256); // the small blocks
    }
}

SITE void arrays() {
    for (int i = 0; i < 100; i++) {
        kept = new char[128 * KIB];
    }
}

SITE void short_lived() {
    for (int i = 0; i < 10000; i++) {
        kept = calloc(1, 4 * KIB);
        free(kept);
    }
}

SITE void enlarged() {
    kept = realloc(malloc(MIB), 4 * MIB);
}

SITE void leak() {
    for (int i = 0; i < 2048; i++) {
        kept = malloc(4 * KIB);
    }
}

SITE void handler(int /*number*/) {
    kept = malloc(8 * MIB);
    std::exit(0);
}

SITE void spin() {
    std::signal(SIGALRM, handler);
    ualarm(10000, 0);
    for (;;) {
        kept = nullptr;
    }
}

#ifdef TCMALLOC
static void save(const char *path, void (MallocExtension::*take)(std::string *)) {
    std::string text;
    (MallocExtension::instance()->*take)(&text);
    FILE *file = std::fopen(path, "w");
    std::fputs(text.c_str(), file);
    std::fclose(file);
}
#endif

int main(int count, char **words) {
    std::string scenario = count > 1 ? words[1] : "";
    // tcmalloc samples nothing in a process's first 16 MiB.
    kept = malloc(32 * MIB);
    free(kept);
    arrays();
    if (scenario == "signal") {
        spin();
    }
    for (int i = 0; scenario == "leak" && i < 12; i++) {
        leak();
        usleep(10000);
    }
    if (scenario.empty()) {
        small_blocks();
        short_lived();
        enlarged();
    }
#ifdef TCMALLOC
    save("sample.heap", &MallocExtension::GetHeapSample);
    save("growth.heap", &MallocExtension::GetHeapGrowthStacks);
#endif
}

/* What a program sees of the symbols that the library exports or withdraws. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Prints the name of the file that the loader finds each argument in. */
SCENARIO(find_symbols) {
    for (char **name = arguments; *name; name++) {
        void *address = dlsym(RTLD_DEFAULT, *name);
        Dl_info about;
        say(address && dladdr(address, &about) ? basename(about.dli_fname) : "nowhere");
    }
}

SCENARIO(use_pipe2_and_mincore) {
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_GETFD) == FD_CLOEXEC);
    CHECK(pipe2(ends, -1) == -1 && errno == EINVAL);

    size_t size = (size_t)getpagesize();
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char resident[16] = {0};
    *page = 1;
    CHECK(mincore(page, size, resident) == 0 && (resident[0] & 1));
    CHECK(munmap(page, size) == 0 && mincore(page, size, resident) == -1 && errno == ENOMEM);
    say("as expected");
}

// Unwinding by the host, which ours must not get in the way of. Also built as a plugin.
#include "scenario.h"

#include <stdexcept>
#include <sys/mman.h>

struct Noisy {
    const char *name;
    ~Noisy() {
        say(name);
    }
};

SITE void thrower() {
    Noisy noisy{"destroyed by throw"};
    void *volatile block = operator new(CERTAIN);
    CHECK(block);
    throw std::runtime_error("caught");
}

static void *leave_thread(void *) {
    Noisy noisy{"destroyed by pthread_exit"};
    pthread_exit(nullptr);
}

static void catch_from(void (*function)(void (*)())) {
    try {
        function(thrower);
    } catch (const std::exception &error) {
        say(error.what());
    }
}

extern "C" void throw_and_exit_thread(size_t) {
    catch_from([](void (*callback)()) { callback(); });
    join_thread(start_thread(leave_thread, nullptr));
    Dl_info unwinder;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &unwinder));
    // With large pages, qemu refuses to write() from the loader's own memory.
    char name[64];
    snprintf(name, sizeof name, "%s", strrchr(unwinder.dli_fname, '/') + 1);
    say(name);
}

extern "C" void __register_frame(void *frames); // NOLINT(bugprone-reserved-identifier)

// libgcc sorts registered frames at the next throw, and allocates for that under its lock.
SCENARIO(throw_through_registered_code) {
    // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page =
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    static struct {
        uint32_t common_size = 20, common_id = 0;
        // Version 1, no augmentation, factors 1 and -8, IP in column 16 and saved at CFA - 8.
        uint8_t common[16] = {1, 0, 1, 0x78, 16, 0x90, 1};
        uint32_t size = 28, back_to_common = 28;
        void *start = nullptr;
        size_t length = sizeof code;
        // At the call, the CFA is FP + 16 and FP is saved at CFA - 16.
        uint8_t rules[8] = {0x0c, 6, 16, 0x86, 2};
        uint32_t end = 0;
    } frames;
    frames.start = page;
    __register_frame(&frames);
    catch_from((void (*)(void (*)()))page);
}

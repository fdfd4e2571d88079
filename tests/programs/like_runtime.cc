/* Leaks whose stacks look like those of what the runtime keeps for itself. */
#include "scenario.h"

#include <clocale>
#include <functional>
#include <string>
#include <thread>

static void *volatile sink;

struct Worker {
    void operator()() const {
        sink = malloc(30000);
    }
};

SITE void call_back(const std::function<void()> &callback) {
    callback();
}

SCENARIO(lambdas) {
    std::thread([] { sink = malloc(10000); }).join();
    call_back([] { sink = malloc(20000); });
    std::thread(Worker()).join();
}

SITE void open_settings() {
    FILE *file = fopen("/dev/zero", "r");
    CHECK(file && fgetc(file) == 0);
}

SITE void copy_locale() {
    sink = duplocale(LC_GLOBAL_LOCALE);
}

SITE void set_variable(int value) {
    CHECK(setenv("COUNTER", std::to_string(value).c_str(), 1) == 0);
}

SITE void forget_thread() {
    start_thread([](void *argument) { return argument; }, nullptr);
}

SCENARIO(repeats) {
    puts("this gives standard output its buffer");
    for (int i = 0; i < number_argument(0); i++) {
        open_settings();
        copy_locale();
        set_variable(i);
        forget_thread();
    }
}

SCENARIO(innocent) {
    CHECK(setlocale(LC_ALL, "C.UTF-8") && getchar() == EOF);
    puts("this gives standard output its buffer");
    set_variable(0);
    run_threads(32, [](void *argument) { return argument; });
}

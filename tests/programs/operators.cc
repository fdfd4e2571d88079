// Every form of new and delete, and what happens when they fail.
#include "scenario.h"

#include <new>
#include <vector>

static size_t size;
static const std::align_val_t ALIGNED{256};
using std::nothrow;

// Defines a site that makes two blocks a round and frees one.
#define FORM(name, allocate, release, alignment)                                                   \
    SITE void name() {                                                                             \
        for (long i = 2 * rounds_asked_for(); i > 0; i--) {                                        \
            void *block = allocate;                                                                \
            CHECK(block && (uintptr_t)block % (alignment) == 0);                                   \
            if (i % 2) {                                                                           \
                release;                                                                           \
            }                                                                                      \
        }                                                                                          \
    }

FORM(form_plain, operator new(size), operator delete(block), 16)
FORM(form_array, operator new[](size), operator delete[](block), 16)
FORM(form_sized, operator new(size), operator delete(block, size), 16)
FORM(form_array_sized, operator new[](size), operator delete[](block, size), 16)
FORM(form_nothrow, operator new(size, nothrow), operator delete(block, nothrow), 16)
FORM(form_array_nothrow, operator new[](size, nothrow), operator delete[](block, nothrow), 16)
FORM(form_aligned, operator new(size, ALIGNED), operator delete(block, ALIGNED), 256)
FORM(form_array_aligned, operator new[](size, ALIGNED), operator delete[](block, ALIGNED), 256)
FORM(form_aligned_sized, operator new(size, ALIGNED), operator delete(block, size, ALIGNED), 256)
FORM(form_array_aligned_sized, operator new[](size, ALIGNED),
                               operator delete[](block, size, ALIGNED), 256)
FORM(form_aligned_nothrow, operator new(size, ALIGNED, nothrow),
                           operator delete(block, ALIGNED, nothrow), 256)
FORM(form_array_aligned_nothrow, operator new[](size, ALIGNED, nothrow),
                                 operator delete[](block, ALIGNED, nothrow), 256)

extern "C" void use_every_form(size_t bytes) {
    size = bytes;
    for (auto form : {form_plain, form_array, form_sized, form_array_sized, form_nothrow,
                      form_array_nothrow, form_aligned, form_array_aligned, form_aligned_sized,
                      form_array_aligned_sized, form_aligned_nothrow, form_array_aligned_nothrow}) {
        form();
    }
}

SCENARIO(every_form) {
    use_every_form((size_t)number_argument(0));
}

SCENARIO(every_form_often) {
    for (int i = 0; i < 2000; i++) {
        use_every_form(64 * KIB);
    }
}

static int handler_calls;

static void give_up_at_third_call() {
    if (++handler_calls == 3) {
        std::set_new_handler(nullptr);
    }
}

template <typename Allocate> static void report_failure(const char *name, Allocate allocate) {
    handler_calls = 0;
    std::set_new_handler(give_up_at_third_call);
    const char *outcome = nullptr;
    try {
        outcome = allocate() ? "block" : "null";
    } catch (const std::bad_alloc &) {
        outcome = "bad_alloc";
    }
    dprintf(STDOUT_FILENO, "%s: %s after %d calls of the handler\n", name, outcome, handler_calls);
}

SITE void after_failures() {
    void *volatile block = operator new(CERTAIN);
    CHECK(block);
}

// With `throwing` false, leaves out the forms that throw: mimalloc's abort instead.
extern "C" void exhaust_memory(size_t throwing) {
    size = SIZE_MAX / 4;
    report_failure("nothrow", [] { return operator new(size, nothrow); });
    report_failure("aligned nothrow", [] { return operator new[](size, ALIGNED, nothrow); });
    if (throwing) {
        report_failure("plain", [] { return operator new(size); });
        report_failure("array", [] { return operator new[](size); });
        report_failure("aligned", [] { return operator new(size, ALIGNED); });
    }
    after_failures();
}

SCENARIO(failures) {
    exhaust_memory((size_t)number_argument(0));
}

namespace shop {
template <typename Item> struct Basket {
    std::vector<Item> *items = nullptr;
    UNTOUCHED void fill(int count) {
        items = new std::vector<Item>((size_t)count);
    }
};
} // namespace shop

SCENARIO(templates) {
    shop::Basket<double>().fill(1000);
}

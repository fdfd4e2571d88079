// Thousands of functions whose symbols are long, as templates make them.
#include "site.h"

#include <unistd.h>
#include <utility>

#ifndef KINDS
#define KINDS 2
#endif

namespace store {

#define TWICE(name) PASTE(name, name)
#define PASTE(one, other) one##other
struct TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(a_very_long_name))))));
using Long = struct TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(a_very_long_name))))));

struct Shelf {
    template <typename Kind, size_t number> UNTOUCHED static void *stock() {
#ifdef ONE_SIZE
        return malloc(1);
#else
        return malloc(number + 1);
#endif
    }
};

template <size_t... numbers> void stock_all(std::index_sequence<numbers...>) {
    static void *(*const functions[])() = {Shelf::stock<Long, numbers>...};
    for (auto function : functions) {
        function();
    }
}

} // namespace store

int main() {
    store::stock_all(std::make_index_sequence<KINDS>());
    char byte;
    return write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0;
}

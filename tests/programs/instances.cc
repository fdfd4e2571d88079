// One template allocates for a table and for a leak. Link with -rdynamic.
#include "fake_clock.h"
#include "site.h"

#include <array>

using Row = std::array<char, 50000>;
using Ticket = std::array<char, 20000>;

static void *volatile sink;

template <class Thing> UNTOUCHED void create() {
    sink = new Thing;
}

UNTOUCHED void read_rows() {
    for (int i = 0; i < 4000; i++) {
        create<Row>();
    }
}

UNTOUCHED void open_ticket() {
    create<Ticket>();
}

// With an argument, main calls both instances itself.
int main(int argc, char ** /*argv*/) {
    for (int i = 0; argc > 1 && i < 4000; i++) {
        create<Row>();
    }
    if (argc == 1) {
        read_rows();
    }
    for (; elapsed < 50 * SECOND; elapsed += 10 * MILLISECOND) {
        argc > 1 ? create<Ticket>() : open_ticket();
    }
}

// Allocations under inlined calls and containers. The tests find the lines by their comments.
#include "fake_clock.h"
#include "scenario.h"

#include <map>
#include <string>
#include <vector>

#define INLINED static inline __attribute__((always_inline))

INLINED void *innermost(size_t size) {
    void *volatile block = malloc(size); // innermost
    return block;
}

INLINED void *middle(size_t size) {
    return innermost(size); // middle
}

SCENARIO(outer) {
    middle(CERTAIN); // outer
}

namespace shop {
struct Ledger {
    std::map<std::string, std::vector<int>> entries;
    UNTOUCHED void record(int day) {
        entries["a key too long to be kept in the string " + std::to_string(day)].push_back(day);
    }
};
} // namespace shop

SCENARIO(containers) {
    auto *ledger = new shop::Ledger;
    for (; elapsed < 100 * SECOND; elapsed += SECOND) {
        ledger->record((int)(elapsed / SECOND));
    }
}

// The shapes in C++ that the rule was tuned on.
#include "shapes.h"

#include <cmath>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace {
constexpr size_t BLOCK = 16 << 10;

// Its constructor leaves the bytes untouched, which keeps the run quick.
struct Record {
    Record() {
    } // NOLINT(modernize-use-equals-default)
    char bytes[BLOCK];
};

int due(double share) {
    return int(double(shapes_growth()) / BLOCK / (share * SHAPES_TICKS) + shapes_random());
}

std::unordered_map<long, Record> orders;
std::vector<char> journal;
} // namespace

SHAPE void grows_in_a_hash_map() {
    for (int i = due(1); i > 0; i--) {
        orders[long(orders.size())];
    }
}

SHAPE void grows_as_a_doubling_vector() {
    static const std::string line(shapes_growth() / SHAPES_TICKS, 'x');
    journal.insert(journal.end(), line.begin(), line.end());
}

SHAPE void grows_ever_faster(int tick) {
    static std::vector<std::unique_ptr<Record>> listeners;
    for (int i = due(SHAPES_TICKS / (2.0 * (tick + 1))); i > 0; i--) {
        listeners.push_back(std::make_unique<Record>());
    }
}

// Sessions expire, but one in five is forgotten.
SHAPE void grows_by_forgotten_sessions(int tick) {
    static std::multimap<int, Record> by_expiry;
    for (int i = due(0.2); i > 0; i--) {
        int life = shapes_random() < 0.2 ? SHAPES_TICKS : int(shapes_random() * 100);
        by_expiry.emplace(std::piecewise_construct, std::tuple(tick + life), std::tuple());
    }
    by_expiry.erase(by_expiry.begin(), by_expiry.upper_bound(tick));
}

SHAPE void flat_sliding_window(int tick) {
    static std::deque<std::pair<int, Record>> window;
    for (int i = due(0.3); i > 0; i--) {
        window.emplace_back().first = tick;
    }
    while (!window.empty() && window.front().first < tick - SHAPES_TICKS * 3 / 10) {
        window.pop_front();
    }
}

// The load rises and falls by a half, several times in the run.
SHAPE void flat_under_a_daily_load(int tick) {
    static std::multimap<int, Record> by_expiry;
    static const double days = 3 + 10 * shapes_random();
    double load = 1 + 0.5 * std::sin(2 * M_PI * days * tick / SHAPES_TICKS);
    for (int i = due(0.04 / load); i > 0; i--) {
        int life = int(-40 * std::log(1 - shapes_random()));
        by_expiry.emplace(std::piecewise_construct, std::tuple(tick + life), std::tuple());
    }
    by_expiry.erase(by_expiry.begin(), by_expiry.upper_bound(tick));
}

SHAPE void flat_vector_built_again_and_again(int tick) {
    static std::vector<char> rows;
    static const int period = SHAPES_TICKS / (4 + int(8 * shapes_random()));
    static const std::string line(shapes_growth() / 8 / size_t(period), 'x');
    if (tick % period == 0) {
        rows = std::vector<char>();
    }
    rows.insert(rows.end(), line.begin(), line.end());
}

void shapes_tick(int tick) {
    grows_in_a_hash_map();
    grows_as_a_doubling_vector();
    grows_ever_faster(tick);
    grows_by_forgotten_sessions(tick);
    flat_sliding_window(tick);
    flat_under_a_daily_load(tick);
    flat_vector_built_again_and_again(tick);
}

void shapes_shut_down() {
    orders = {};
}

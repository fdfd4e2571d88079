// Shapes in C++ that were written without sight of the rule.
#include "shapes.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <queue>
#include <set>
#include <string>
#include <vector>

namespace {
// Only reserve() is called on these, so their pages stay untouched.
using Bytes = std::vector<char>;

double between(double low, double high) {
    return low + (high - low) * shapes_random();
}

int dither(double mean) {
    return int(mean + shapes_random());
}

// Returns how many blocks of this size make up the growth.
double blocks(double size) {
    return double(shapes_growth()) / size;
}

std::map<std::string, Bytes> statements;
std::list<Bytes> thumbnails;
std::multimap<double, Bytes> bids;
} // namespace

// Some queries have their values in the text, so their plans are never used again.
SHAPE void grows_by_prepared_statements(int tick) {
    static const double size = between(8, 40) * KIB;
    for (int i = dither(4 * blocks(size) / SHAPES_TICKS); i > 0; i--) {
        long id = shapes_random() < 0.35 ? 1000L * (tick + 1) + i : long(between(0, 500));
        Bytes &plan = statements["select * from users where id = " + std::to_string(id)];
        if (plan.capacity() == 0) {
            plan.reserve(size_t(size * between(0.2, 1.8)));
        }
    }
}

// Edits outnumber undos, and the history has no limit.
SHAPE void grows_as_an_undo_history() {
    static const double size = between(50, 200) * KIB;
    static std::vector<Bytes> history;
    static int until_undo = 20;
    double rate = 3.5 * blocks(size) / SHAPES_TICKS;
    for (int i = dither(rate); i > 0; i--) {
        history.emplace_back().reserve(size_t(size * between(0.1, 1.9)));
    }
    if (--until_undo == 0) {
        history.resize(history.size() - std::min(history.size(), size_t(rate * between(5, 35))));
        until_undo = int(between(20, 60));
    }
}

// Each compaction rewrites the whole store, but carries the tombstones over.
SHAPE void grows_by_tombstones_across_compactions(int tick) {
    static const int period = int(between(100, 280));
    static const double kept = between(0.25, 0.5);
    static std::deque<Bytes> pages;
    static double carried;
    bool compact = tick % period == period - 1;
    if (compact) {
        carried += kept * (double(pages.size()) - carried);
        pages.clear();
    }
    int count = dither(compact ? carried : 1.6 * blocks(128 * KIB) / kept / SHAPES_TICKS);
    for (; count > 0; count--) {
        pages.emplace_back().reserve(128 * KIB);
    }
}

// Each turn of an asynchronous loop keeps the turn before it alive.
SHAPE void grows_as_a_chain_of_continuations() {
    struct Turn {
        std::function<bool()> resume;
        char locals[360];
    };
    // It is never destroyed, because that would overflow the stack.
    static auto &latest = *new std::shared_ptr<Turn>;
    static const double rate = between(1.2, 1.3) * blocks(sizeof(Turn) + 32) / SHAPES_TICKS;
    for (int i = dither(rate * between(0, 2)); i > 0; i--) {
        auto turn = std::make_shared<Turn>();
        turn->resume = [previous = latest] {
            return previous != nullptr;
        };
        latest = turn;
    }
}

// A delivery to a dead address is retried for ever, with a new copy of its body each time.
SHAPE void grows_by_endless_retries(int tick) {
    using Retry = std::pair<int, std::shared_ptr<Bytes>>;
    static std::priority_queue<Retry, std::vector<Retry>, std::greater<>> retries;
    static const double size = between(60, 200) * KIB, delay = between(40, 200);
    int count = dither(1.5 * blocks(size) / SHAPES_TICKS);
    for (; !retries.empty() && retries.top().first <= tick; count++) {
        retries.pop();
    }
    for (; count > 0; count--) {
        auto body = std::make_shared<Bytes>();
        body->reserve(size_t(size));
        retries.emplace(tick + int(delay * between(0.5, 1.5)), body);
    }
}

// An eviction subtracts slightly more from the byte count than the insertion added.
SHAPE void grows_as_a_cache_that_miscounts() {
    static const double size = between(40, 160) * KIB, error = between(0.08, 0.25);
    static double counted;
    for (int i = dither(1.8 * blocks(size) / error / SHAPES_TICKS); i > 0; i--) {
        thumbnails.emplace_front().reserve(size_t(size * between(0.2, 1.8)));
        counted += double(thumbnails.front().capacity());
    }
    while (counted > blocks(1) && !thumbnails.empty()) {
        counted -= double(thumbnails.back().capacity()) * (1 + error);
        thumbnails.pop_back();
    }
}

// The best bids trade quickly and the worst rest to the end, in a book of limited depth.
SHAPE void flat_order_book() {
    static const double size = between(12, 48) * KIB;
    double depth = blocks(size);
    for (int i = dither(depth / 100); i > 0; i--) {
        bids.emplace(shapes_random(), Bytes())->second.reserve(size_t(size));
    }
    for (int i = dither(depth / 100 * between(0, 1)); i > 0 && !bids.empty(); i--) {
        bids.erase(std::prev(bids.end()));
    }
    while (double(bids.size()) > depth) {
        bids.erase(std::prev(bids.end()));
    }
}

SHAPE void flat_set_of_recent_message_ids() {
    static const size_t limit = size_t(between(20e3, 40e3));
    static std::set<std::string> seen;
    static long next = 1000000000;
    for (int i = dither(between(0, 110)); i > 0; i--) {
        seen.insert(seen.end(), std::to_string(next++).append(size_t(between(20, 200)), 'm'));
        if (seen.size() > limit) {
            seen.erase(seen.begin());
        }
    }
}

// A new model is loaded layer by layer while the old one still serves.
SHAPE void flat_models_swapped_with_an_overlap(int tick) {
    static const int period = int(between(220, 450));
    static std::vector<Bytes> serving, loading;
    int phase = tick % period;
    if (phase < 48 && phase % 3 == 0) {
        loading.emplace_back().reserve(size_t(blocks(16) * between(0.7, 1.3)));
    } else if (phase == 80) {
        serving.swap(loading);
        loading.clear();
    }
}

// An interpreter collects its garbage when the heap is twice what survived last time.
SHAPE void flat_collected_heap() {
    static const double rate = between(10, 25) * blocks(64 * KIB) / SHAPES_TICKS;
    static std::vector<Bytes> objects;
    static size_t threshold = 16;
    for (int i = dither(rate * between(0, 2)); i > 0; i--) {
        objects.emplace_back().reserve(size_t(between(8, 120) * KIB));
    }
    if (objects.size() >= threshold) {
        size_t reachable = size_t(blocks(64 * KIB) * between(0.9, 1.1));
        objects.resize(std::min(objects.size(), reachable));
        threshold = 2 * objects.size();
    }
}

// Small tiles replace large ones, so the count keeps rising under a fixed byte limit.
SHAPE void flat_cache_of_ever_smaller_tiles(int tick) {
    static const double first_size = between(200, 800) * KIB, turns = between(4, 10);
    static std::list<Bytes> tiles;
    static size_t total;
    double size = first_size * std::pow(0.06, double(tick) / SHAPES_TICKS);
    for (int i = dither(turns * blocks(size) / SHAPES_TICKS); i > 0; i--) {
        tiles.emplace_back().reserve(size_t(size * between(0.5, 1.5)));
        total += tiles.back().capacity();
    }
    for (; total > shapes_growth(); tiles.pop_front()) {
        total -= tiles.front().capacity();
    }
}

// A node takes on its shards in a few steps, and holds the same ones for the second half.
SHAPE void flat_after_shards_were_assigned(int tick) {
    static const int gap = int(between(100, 220));
    static std::vector<Bytes> rows;
    if (tick % gap == 0 && tick / gap < 5) {
        for (int i = dither(blocks(80 * KIB) * between(0.2, 0.5)); i > 0; i--) {
            rows.emplace_back().reserve(80 * KIB);
        }
    }
}

void shapes_tick(int tick) {
    grows_by_prepared_statements(tick);
    grows_as_an_undo_history();
    grows_by_tombstones_across_compactions(tick);
    grows_as_a_chain_of_continuations();
    grows_by_endless_retries(tick);
    grows_as_a_cache_that_miscounts();
    flat_order_book();
    flat_set_of_recent_message_ids();
    flat_models_swapped_with_an_overlap(tick);
    flat_collected_heap();
    flat_cache_of_ever_smaller_tiles(tick);
    flat_after_shards_were_assigned(tick);
}

void shapes_shut_down() {
    statements.clear();
    thumbnails.clear();
    bids.clear();
}

// The shapes in C++ that are modelled on services. The rule was tuned on them too.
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
#include <unordered_map>
#include <vector>

namespace {
// Payloads are reserved and not written, which keeps them out of resident memory.
using Bytes = std::vector<char>;

double between(double low, double high) {
    return low + (high - low) * shapes_random();
}

// Every order of magnitude in the range is as likely as any other.
size_t any_size(double low, double high) {
    return size_t(low * std::pow(high / low, shapes_random()));
}

// Returns how many blocks of this size make up so many growths.
double blocks(double growths, size_t size) {
    return growths * double(shapes_growth()) / double(size);
}

// Returns one tick's share of a total for the run, rounded at random.
int this_tick(double total) {
    return int(total / SHAPES_TICKS + shapes_random());
}

struct Client {
    std::shared_ptr<Client> peer;
    Bytes input;
};

std::vector<std::function<size_t()>> subscribers;
std::map<std::string, Bytes> series;
std::list<std::pair<int, Bytes>> pages;
} // namespace

// A proxied client and its upstream own each other, so they outlive their place in the list.
SHAPE void grows_by_shared_pointer_cycles() {
    static std::deque<std::shared_ptr<Client>> active;
    static const size_t size = any_size(4e4, 1e5);
    static const double proxied = between(0.05, 0.3);
    static double credit;
    for (int i = this_tick(blocks(1.6, size) / proxied); i > 0; i--) {
        auto client = std::make_shared<Client>();
        client->input.reserve(size);
        credit += proxied * between(0, 2);
        if (credit >= 1) {
            credit--;
            client->peer = std::make_shared<Client>();
            client->peer->peer = client;
        }
        active.push_back(std::move(client));
        if (active.size() > 100) {
            active.pop_front();
        }
    }
}

// Views subscribe only in working hours, and never unsubscribe.
SHAPE void grows_by_callbacks_in_working_hours(int tick) {
    static const int day = int(between(130, 330));
    static const int phase = int(between(0, day));
    static const size_t size = any_size(2e4, 2e5);
    bool working = (tick + phase) % day < day * 2 / 5;
    for (int i = working ? this_tick(blocks(4, size)) : 0; i > 0; i--) {
        auto view = std::make_shared<Bytes>();
        view->reserve(size);
        subscribers.emplace_back([view] { return view->size(); });
    }
}

// A label holds the client's address, and the number of clients rises as the service is rolled out.
SHAPE void grows_by_metric_labels(int tick) {
    static const size_t size = any_size(1.6e4, 6e4);
    static const double rollout = between(500, 1300);
    double traffic = 0.1 + 0.9 / (1 + std::exp((rollout - tick) / 80));
    for (int i = this_tick(blocks(3.2, size) * traffic); i > 0; i--) {
        series["http_request_seconds{peer=" + std::to_string(series.size()) + "}"].reserve(size);
    }
}

// Each update copies the whole table and adds a route, so every live block is young.
SHAPE void grows_as_a_table_copied_on_write(int tick) {
    static std::shared_ptr<Bytes> current;
    static const double first = between(0.1, 1.5);
    static const double chance = between(0.05, 0.3);
    if (tick == 0 || shapes_random() < chance) {
        auto copy = std::make_shared<Bytes>();
        copy->reserve(size_t(blocks(first + 1.5 * tick / SHAPES_TICKS, 1)));
        current = copy;
    }
}

// The set of sensors is fixed, but none of them ever drops a reading.
SHAPE void grows_in_histories_of_fixed_keys() {
    static std::vector<std::pair<size_t, Bytes>> sensors(any_size(40, 400));
    for (int i = 0; i < 20; i++) {
        auto &[used, readings] =
            sensors[size_t(std::pow(shapes_random(), 2) * double(sensors.size()))];
        used += size_t(blocks(1.3, 20) / SHAPES_TICKS);
        if (used > readings.capacity()) {
            readings.reserve(std::max(used, 2 * readings.capacity()));
        }
    }
}

// Short timeouts fire, while cancelled long ones wait in the heap for a deadline that never comes.
SHAPE void grows_by_cancelled_timers(int tick) {
    using Timer = std::pair<int, std::shared_ptr<Bytes>>;
    static std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers;
    static const size_t size = any_size(4e4, 1e5);
    static const double timeout = between(40, 150);
    int cancelled = this_tick(blocks(1.5, size));
    for (int i = cancelled + this_tick(blocks(20, size)); i > 0; i--) {
        auto context = std::make_shared<Bytes>();
        context->reserve(size);
        timers.emplace(tick + int(i <= cancelled ? 1e6 : timeout * between(0.5, 1.5)), context);
    }
    while (!timers.empty() && timers.top().first <= tick) {
        timers.pop();
    }
}

// The cache starts cold, and its most popular pages stay for the whole run.
SHAPE void flat_page_cache_with_a_long_warm_up() {
    static std::unordered_map<int, decltype(pages)::iterator> by_number;
    static const size_t size = any_size(3e4, 1.3e5);
    static const double capacity = blocks(1.5, size);
    static const double reads = capacity * between(4, 9);
    for (int i = this_tick(reads); i > 0; i--) {
        int number = int(any_size(1, 200 * capacity));
        auto [found, missed] = by_number.try_emplace(number);
        if (missed) {
            found->second = pages.emplace(pages.begin(), number, Bytes());
            found->second->second.reserve(size);
        } else {
            pages.splice(pages.begin(), pages, found->second);
        }
        if (double(pages.size()) > capacity) {
            by_number.erase(pages.back().first);
            pages.pop_back();
        }
    }
}

// At each rotation the old generation goes and the young one takes its place.
SHAPE void flat_two_generations_of_tokens(int tick) {
    static std::set<std::string> young, old;
    static const int period = int(between(150, 420));
    static const std::string padding(any_size(400, 1200), '.');
    static long issued;
    if (tick % period == 0) {
        old = std::move(young);
        young = {};
    }
    for (int i = this_tick(blocks(0.15, padding.size()) * SHAPES_TICKS / period); i > 0; i--) {
        young.insert(young.end(), std::to_string(1000000000 + issued++) + padding);
    }
}

// A weak pointer pins the storage of its dead object until a sweep, which comes at no fixed time.
SHAPE void flat_weak_registry_with_sweeps(int tick) {
    struct Texture {
        explicit Texture(int id) : id(id) {
        }
        int id;
        char pixels[96 << 10]; // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)
    };
    static std::vector<std::weak_ptr<Texture>> registry;
    static std::shared_ptr<Texture> in_use[64];
    static int next_sweep;
    for (int i = this_tick(blocks(10, sizeof(Texture))); i > 0; i--) {
        registry.push_back(in_use[int(between(0, 64))] = std::make_shared<Texture>(tick));
    }
    if (tick >= next_sweep) {
        next_sweep = tick + int(between(100, 300));
        auto dead = [](const std::weak_ptr<Texture> &texture) {
            return texture.expired();
        };
        registry.erase(std::remove_if(registry.begin(), registry.end(), dead), registry.end());
    }
}

// The operator raises the limit once, and the cache fills up to the new one.
SHAPE void flat_cache_after_its_limit_was_raised(int tick) {
    static std::deque<Bytes> cache;
    static const size_t size = any_size(4e4, 4e5);
    static const int raised = int(between(500, 1050));
    for (int i = this_tick(blocks(9, size)); i > 0; i--) {
        cache.emplace_back().reserve(size);
    }
    while (double(cache.size()) > blocks(tick < raised ? 0.6 : 1.7, size)) {
        cache.pop_front();
    }
}

// Modules are loaded in a few steps in the first half of the run, beneath steady request traffic.
SHAPE void flat_modules_loaded_on_first_use(int tick) {
    static std::map<int, Bytes> modules;
    static std::list<Bytes> requests;
    static const int last = int(between(500, 1000));
    bool load = tick == last || (tick < last && shapes_random() < 7.0 / last);
    for (int i = 0; i < 3; i++) {
        bool module = load && i == 0;
        Bytes &bytes = module ? modules[tick] : requests.emplace_back();
        bytes.reserve(module ? size_t(blocks(between(0.05, 0.35), 1)) : any_size(1e3, 3e5));
    }
    while (requests.size() > 90) {
        requests.pop_front();
    }
}

void shapes_tick(int tick) {
    grows_by_shared_pointer_cycles();
    grows_by_callbacks_in_working_hours(tick);
    grows_by_metric_labels(tick);
    grows_as_a_table_copied_on_write(tick);
    grows_in_histories_of_fixed_keys();
    grows_by_cancelled_timers(tick);
    flat_page_cache_with_a_long_warm_up();
    flat_two_generations_of_tokens(tick);
    flat_weak_registry_with_sweeps(tick);
    flat_cache_after_its_limit_was_raised(tick);
    flat_modules_loaded_on_first_use(tick);
}

void shapes_shut_down() {
    subscribers.clear();
    series.clear();
}

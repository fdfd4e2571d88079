// A C++ service that forgets to close its sessions.
#include "scenario.h"

#include <map>
#include <string>
#include <vector>

namespace shop {
struct Session {
    std::vector<int> history;
};

UNTOUCHED Session *open_session() {
    return new Session{std::vector<int>(5000)};
}

UNTOUCHED size_t answer_request(int turn) {
    std::map<int, std::string> headers;
    for (int i = 0; i < 20; i++) {
        headers[i] = std::string(1000, static_cast<char>(turn));
    }
    return headers.size();
}
} // namespace shop

SCENARIO(forget_sessions) {
    while (pause_for_test()) {
        for (int turn = 0; turn < 600; turn++) {
            CHECK(shop::open_session() && shop::answer_request(turn) > 0);
            usleep(1000);
        }
    }
}

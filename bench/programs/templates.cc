// Something for a compiler to parse and instantiate.
#include <map>
#include <sstream>
#include <string>
#include <vector>

std::string describe(const std::map<std::string, std::vector<int>> &groups) {
    std::map<size_t, std::vector<std::string>> by_size;
    for (const auto &group : groups) {
        by_size[group.second.size()].push_back(group.first);
    }
    std::ostringstream text;
    for (const auto &entry : by_size) {
        text << entry.first << ": " << entry.second.front() << '\n';
    }
    return text.str();
}

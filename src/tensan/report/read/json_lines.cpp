#include "tensan/report/read/json_lines.h"

#include <nlohmann/json.hpp>

#include "tensan/report/finding.h"
#include "tensan/report/json.h"

namespace tensan::reporting {
namespace {

// Neither mark can be inside a string, where its quotes would be escaped.
constexpr std::string_view kStacksMark = R"(,"stacks":)";
constexpr std::string_view kAddressMark = R"({"address":"0x)";

void copy_without_addresses(std::string_view text, std::string& copy) {
  copy.clear();
  for (size_t place = 0; (place = text.find(kAddressMark)) != text.npos;) {
    copy += text.substr(0, place + kAddressMark.size());
    text.remove_prefix(place + kAddressMark.size());
    take_while(text, is_hex_digit);
  }
  copy += text;
}

}  // namespace

std::optional<Group> JsonLineParser::parse(std::string_view line) {
  const size_t mark = line.find(kStacksMark);
  if (mark == line.npos || !line.ends_with("]}")) return parse_group(line);
  const std::string_view head = line.substr(0, mark + kStacksMark.size());
  const std::string_view stacks = line.substr(head.size(), line.size() - head.size() - 1);
  copy_without_addresses(stacks, key_);

  if (const auto known = known_stacks_.find(key_); known != known_stacks_.end()) {
    std::optional<Group> group = parse_group(std::string(head) + "[]}");
    if (group) group->example.stacks = known->second;
    return group;
  }
  std::optional<Group> group = parse_group(line);
  constexpr size_t kMostKnownBytes = size_t{2} << 20;
  if (group && known_bytes_ < kMostKnownBytes && parse_json(stacks).is_array()) {
    known_stacks_.emplace(key_, group->example.stacks);
    known_bytes_ += key_.size();
    for (const Stack& stack : group->example.stacks)
      known_bytes_ += stack.frames.size() * sizeof(Frame);
  }
  return group;
}

}  // namespace tensan::reporting

// Reads a table of a TOML file strictly, and gives the line of each mistake.
#pragma once

#include <toml++/toml.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/base/text/text.h"
#include "tensan/nightly/project/config.h"

namespace tensan::nightly {

class TableReader {
 public:
  TableReader(const Config& config, const toml::table& table) : config_(config), table_(table) {}

  size_t line() const { return table_.source().begin.line; }
  size_t line_of(std::string_view key) const {
    const toml::node* const node = table_.get(key);
    return node != nullptr ? node->source().begin.line : line();
  }
  [[noreturn]] void refuse(std::string_view key, const std::string& problem) const {
    config_.refuse(line_of(key), problem);
  }

  // Each leaves `value` as it is if the key is absent, and returns whether it is present.

  bool read(std::string_view key, std::string& value) {
    const toml::node* const node = find(key);
    if (node != nullptr) value = text_of(*node, key, "a string that is not empty");
    return node != nullptr;
  }

  bool read(std::string_view key, bool& value) {
    const toml::node* const node = find(key);
    if (node != nullptr && !node->is_boolean()) expected(*node, key, "true or false");
    if (node != nullptr) value = node->value_or(false);
    return node != nullptr;
  }

  bool read(std::string_view key, double& value) {
    constexpr double kLargest = 1e6;
    const toml::node* const node = find(key);
    if (node == nullptr) return false;
    value = node->is_number() ? node->value_or(0.0) : 0;
    if (!(value > 0 && value <= kLargest)) expected(*node, key, "a number above 0, up to 1000000");
    return true;
  }

  // Appends to `words`.
  bool read(std::string_view key, Words& words) {
    constexpr const char* kWanted = R"(a list of strings, such as ["a", "b"])";
    const toml::node* const node = find(key);
    if (node == nullptr) return false;
    if (!node->is_array()) expected(*node, key, kWanted);
    for (const toml::node& each : *node->as_array()) words.push_back(text_of(each, key, kWanted));
    return true;
  }

  template <class T>
  bool read(std::string_view key, std::optional<T>& value) {
    T given = {};
    if (!read(key, given)) return false;
    value = std::move(given);
    return true;
  }

  // An absent table reads as an empty one.
  TableReader table(std::string_view key) {
    static const toml::table kEmpty;
    const toml::node* const node = find(key);
    if (node != nullptr && !node->is_table())
      expected(*node, key, "a table, with [ ] around its name");
    return {config_, node != nullptr ? *node->as_table() : kEmpty};
  }

  std::vector<TableReader> tables(std::string_view key) {
    std::vector<TableReader> readers;
    const toml::node* const node = find(key);
    if (node == nullptr) return readers;
    if (!node->is_array_of_tables()) expected(*node, key, "tables, with [[ ]] around their name");
    for (const toml::node& each : *node->as_array())
      readers.emplace_back(config_, *each.as_table());
    return readers;
  }

  // Refuses any key that has not been asked for.
  void finish(std::string_view what = "key") const {
    const std::vector<std::string_view> known(asked_.begin(), asked_.end());
    for (const auto& [key, node] : table_) {
      if (std::ranges::count(known, key.str()) == 0)
        config_.refuse(key.source().begin.line, internal::unknown_name(what, key.str(), known));
    }
  }

 private:
  const toml::node* find(std::string_view key) {
    asked_.emplace_back(key);
    return table_.get(key);
  }

  [[noreturn]] void expected(const toml::node& node, std::string_view key, const char* what) const {
    config_.refuse(node.source().begin.line, std::string(key) + " must be " + what);
  }

  std::string text_of(const toml::node& node, std::string_view key, const char* what) const {
    std::string text = node.value_exact<std::string>().value_or("");
    if (text.empty() || text.find('\0') != std::string::npos) expected(node, key, what);
    return text;
  }

  const Config& config_;
  const toml::table& table_;
  Words asked_;
};

}  // namespace tensan::nightly

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/report/groups.h"
#include "tensan/report/read/line.h"

namespace tensan::reporting {

// Finds the JSON objects in one writer's lines, in any layout and at any depth. An object is one of
// tensan's findings, or else its strings may hold a log. A parser would need the whole document,
// and would refuse one that is cut short or has other output around it.
class JsonScanner {
 public:
  struct String {
    std::string key;
    std::string text;  // Still escaped.
    int64_t line;
  };

  struct Sighting {
    Group group;
    int64_t line;
  };

  // What has been found so far. The caller takes it.
  struct Found {
    std::vector<Sighting> findings;
    std::vector<String> strings;
  };

  static bool may_start_in(std::string_view text);

  bool is_in_object() const { return !objects_.empty(); }

  // Returns the part of the line that is not JSON.
  std::string add(const Line& line, Found& found);

  // Ends the objects that are still open.
  void finish(Found& found);

 private:
  struct Object {
    size_t start;  // An offset in `text_`, or npos once that text has been dropped.
    size_t first_string;
    int64_t line;
    std::string key = {};
    int64_t open_arrays = 0;
    bool expects_key = true;

    // The fields that identify a finding, even if the rest of the object cannot be read.
    std::string kind = {};
    bool is_error = false;
    bool has_version = false;
    bool has_stacks = false;
    bool is_sarif_result = false;
  };

  bool take_token(std::string_view& text, Found& found);
  void take_rest_of_string(std::string_view& text);
  void end_string();
  void end_object(Found& found);
  void salvage(const Object& object, Found& found);
  void release_strings(Found& found);

  std::vector<Object> objects_;
  std::string text_;  // Of the open objects.
  std::string string_;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  int64_t line_ = 0;

  // Strings are held back until it is known that they are not inside a finding.
  std::vector<String> strings_;
};

}  // namespace tensan::reporting

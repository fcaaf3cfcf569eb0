#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tensan::reporting {

// Takes the text out of XML or HTML, a line at a time. Unlike an XML parser, it accepts HTML, a
// document that is cut short, and other output before and after it.
class MarkupReader {
 public:
  struct Sinks {
    std::function<void(std::string_view text)> text;
    std::function<void(std::string_view message)> failure;  // Called for each failed JUnit test.
  };

  explicit MarkupReader(Sinks sinks) : sinks_(std::move(sinks)) {}

  // Returns false if the line is no part of a document. Throws Error at compressed text.
  bool add(std::string_view line, bool is_whole);
  void finish();

 private:
  enum class State : uint8_t { kText, kCharacterData, kTag, kValue };

  void take_text(std::string_view& line);
  void take_tag(std::string_view& line);
  void take_value(std::string_view& line);
  void end_tag();
  void end_value();
  void end_text();
  void end_valgrind_element(std::string_view name);

  Sinks sinks_;
  State state_ = State::kText;
  bool is_in_document_ = false;
  std::string root_;
  int64_t open_roots_ = 0;
  std::string text_;
  std::string tag_;  // Without the values of its attributes.
  std::string value_;
  char quote_ = '"';
  std::string message_;  // The `message` attribute, used unless the element's text repeats it.
  std::map<std::string, std::string, std::less<>> frame_;  // The fields of a Valgrind <frame>.
};

}  // namespace tensan::reporting

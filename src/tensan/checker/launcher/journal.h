// The launcher's side of observers (core/observers.h).
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tensan/checker/core/board.h"
#include "tensan/checker/launcher/files.h"

namespace tensan::checker {

// Keeps the findings of observed processes until they are settled. Each is a line in the file:
//
//   {"observer":1,"number":7,"held":false,"text":"...","finding":"the JSON line, as a string"}
class Journal {
 public:
  // Takes what is to be printed or saved after all. A held message counts only if the program
  // fails.
  using Publish = std::function<void(internal::Channel, std::string_view text, bool is_held)>;

  Journal(Board& board, Publish publish);

  // Takes a whole message from an observed process.
  void add(Mailbox::Sender sender, internal::Channel channel, std::string_view text, bool is_held);

  // Publishes everything that is unsettled.
  void release();

  // The steps that observers were in the middle of, one to a line.
  std::string describe_unfinished_steps() const;

 private:
  struct Entry {
    std::string step = {};
    std::string text = {};
    std::string json = {};
    bool is_held = false;
    bool is_printed = false;
  };

  void add_text(Mailbox::Sender sender, std::string_view text, bool is_held);
  void add_json(Mailbox::Sender sender, std::string_view line, bool is_held);
  void take_notice(uint32_t observer, std::string_view notice);
  void append(uint32_t observer, uint64_t number, const Entry& entry);
  void uncount(const Entry& entry);
  void print(Entry& entry);

  Board& board_;
  const Publish publish_;
  Descriptor file_;
  std::map<uint32_t, std::string> steps_;
  std::map<pid_t, Entry> awaiting_json_;
  std::map<uint64_t, Entry> unsettled_;
  uint64_t count_ = 0;
};

}  // namespace tensan::checker

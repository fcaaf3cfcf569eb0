// Creates and owns the board. core/board.h says how other processes get it.
#pragma once

#include <string>

#include "tensan/checker/core/board.h"
#include "tensan/checker/launcher/files.h"

namespace tensan::checker {

class BoardFile {
 public:
  // Throws Error. From now until stop_listening(), processes send their reports here.
  explicit BoardFile(const std::string& suppressions_path);
  BoardFile(const BoardFile&) = delete;
  BoardFile& operator=(const BoardFile&) = delete;
  ~BoardFile();

  Board& board() const { return *board_; }

  // The value of kLauncherVariable.
  std::string address() const;

  // Becomes readable when a process asks for the file. Negative if there is no socket.
  int request_fd() const { return socket_.get(); }
  void answer_requests() const;

  // Whether any process still has the board.
  bool is_in_use() const;

  void stop_listening();

 private:
  void open_socket();

  Descriptor file_;
  Board* board_ = nullptr;
  Descriptor socket_;
  std::string socket_name_;
  std::string secret_;
};

}  // namespace tensan::checker

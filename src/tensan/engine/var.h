#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace tensan {
namespace internal {
class Intake;
}

// A handle for some data that tasks share. It is cheap to copy, and made by Engine::new_var.
class Var {
 public:
  Var() = default;  // Refers to nothing; using it is an error.
  friend bool operator==(Var, Var) = default;

 private:
  friend class internal::Intake;
  uint32_t slot_ = 0;
  uint32_t serial_ = 0;  // Tells this variable from deleted ones and from other engines'.
};

struct VarSpec {
  std::string name = {};  // For reports.

  // Once a writer has failed, every later wait throws and every later user is skipped. By
  // default the variable is usable again after a wait has thrown the error.
  bool keep_error = false;

  // The data itself, for engine=audit to check. It must stay valid until the variable is deleted.
  std::span<std::byte> memory = {};

  // `memory` is whole, writable pages that hold nothing else, so the audit may protect them and see
  // every access. Otherwise it sees only those announced by Engine::note_access.
  bool owns_pages = false;
};

// A list of variables that does not allocate while it is short.
class VarList {
 public:
  VarList() = default;
  VarList(std::initializer_list<Var> vars) {
    for (const Var var : vars) push_back(var);
  }
  VarList(const std::vector<Var>& vars) {  // NOLINT(google-explicit-constructor)
    for (const Var var : vars) push_back(var);
  }

  void push_back(Var var) {
    if (short_size_ < short_.size()) {
      short_[short_size_++] = var;
      return;
    }
    if (long_.empty()) long_.assign(short_.begin(), short_.end());
    long_.push_back(var);
  }

  std::span<const Var> span() const {
    return long_.empty() ? std::span(short_.data(), short_size_) : std::span(long_);
  }

 private:
  std::array<Var, 4> short_;
  size_t short_size_ = 0;
  std::vector<Var> long_;  // Holds all of them once `short_` has overflowed.
};

}  // namespace tensan

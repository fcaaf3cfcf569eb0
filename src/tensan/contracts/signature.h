// How a routine's arguments are passed through each of its interfaces.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "tensan/contracts/contract.h"

namespace tensan::contracts {

enum class Interface : uint8_t {
  kFortran,      // dgemm_
  kCblas,        // cblas_dgemm
  kCblasSub,     // cblas_zdotu_sub, which stores its result
  kMkl,          // MKL_Domatcopy
  kLapacke,      // LAPACKE_dgesv, which allocates its own workspace
  kLapackeWork,  // LAPACKE_dgesv_work
};

// Without the decorations that some builds of a library add.
std::string symbol_name(std::string_view routine, Interface interface);

struct Parameter {
  enum class Kind : uint8_t {
    kArgument,
    kLayout,
    kStride,  // Between the problems of a batch, for the array that `argument` names.
    kCount,   // Of a batch's problems, or of its groups.
    kGroupSizes,
  };

  uint8_t argument;  // kNoArgument if it concerns none.
  bool by_value;
  Kind kind = Kind::kArgument;
};

class Signature {
 public:
  Signature(const Routine& routine, const Contract& contract, Interface interface,
            size_t integer_bytes);

  const Routine& routine() const { return *routine_; }
  const Contract& contract() const { return *contract_; }
  Interface interface() const { return interface_; }
  size_t integer_bytes() const { return integer_bytes_; }
  size_t element_bytes(size_t argument) const { return element_bytes_[argument]; }

  std::span<const Parameter> parameters() const { return {parameters_.data(), size_}; }

  bool has_layout() const { return size_ > 0 && parameters_[0].kind == Parameter::Kind::kLayout; }

  // Fortran passes the length of each letter after the parameters.
  size_t hidden_parameters() const { return hidden_; }

  // Masks of the arguments that are passed.
  uint64_t passed() const { return passed_; }
  uint64_t arrays() const { return arrays_; }
  uint64_t results() const { return results_; }
  uint64_t workspaces() const { return workspaces_; }  // Scratch arrays, and their lengths.
  uint64_t inspected() const { return inspected_; }    // Arrays whose contents matter.

  // Whether the argument after the array says how long it is.
  bool has_length(size_t array) const {
    return array + 1 < contract_->arguments.size() &&
           contract_->arguments[array + 1].role == Role::kLength;
  }

 private:
  bool applies(Domain domain) const;
  bool is_passed(size_t index) const;
  bool is_workspace(size_t index) const;
  bool is_by_value(const Argument& argument) const;
  void add(size_t index);
  void add_batch_parameter(Parameter::Kind kind, size_t argument = kNoArgument);

  const Routine* routine_;
  const Contract* contract_;
  Interface interface_;
  uint8_t integer_bytes_;
  uint8_t size_ = 0;
  uint8_t hidden_ = 0;
  uint64_t passed_ = 0;
  uint64_t arrays_ = 0;
  uint64_t results_ = 0;
  uint64_t workspaces_ = 0;
  uint64_t inspected_ = 0;
  std::array<Parameter, kMostArguments + 1> parameters_ = {};
  std::array<uint8_t, kMostArguments> element_bytes_ = {};
};

// A routine in one of its interfaces. A library may export that under several symbol names.
struct EntryPoint {
  uint16_t routine;  // An index into routines().
  Interface interface;
};
std::span<const EntryPoint> entry_points();

// CBLAS has enumerators in place of letters. `initial` is the first letter of the argument's name.
// Each of these gives 0 if there is no counterpart.
char letter_from_cblas(char initial, int enumerator);
int cblas_from_letter(char initial, char letter);

// The values of the layout parameter, in CBLAS and in LAPACKE.
inline constexpr int kRowMajor = 101;
inline constexpr int kColumnMajor = 102;

}  // namespace tensan::contracts

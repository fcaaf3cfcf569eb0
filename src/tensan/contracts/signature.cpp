#include "tensan/contracts/signature.h"

#include <algorithm>
#include <cctype>

#include "tensan/contracts/evaluation.h"

namespace tensan::contracts {
namespace {

struct Enumeration {
  std::string_view argument;  // How the argument's name starts.
  int first;
  std::string_view letters;
};

// OpenBLAS adds a fourth operation, conjugation alone.
constexpr std::array kEnumerations = {
    Enumeration{"trans", 111, "NTCR"}, Enumeration{"uplo", 121, "UL"},
    Enumeration{"diag", 131, "NU"}, Enumeration{"ordering", kRowMajor, "RC"},
    Enumeration{"side", 141, "LR"}};

const Enumeration& enumeration_of(char initial) {
  return *std::find_if(kEnumerations.begin(), kEnumerations.end() - 1,
                       [&](const Enumeration& each) { return each.argument[0] == initial; });
}

uint8_t size_of(Element element, Precision precision, uint8_t integer_bytes) {
  const auto scalar_bytes = [&](int part_bytes) {
    return static_cast<uint8_t>(is_complex(precision) ? 2 * part_bytes : part_bytes);
  };
  switch (element) {
    case Element::kScalar: return scalar_bytes(is_single(precision) ? 4 : 8);
    case Element::kReal: return is_single(precision) ? 4 : 8;
    case Element::kOther: return scalar_bytes(is_single(precision) ? 8 : 4);
    case Element::kHalf: return 2;
    case Element::kInteger:
    case Element::kLogical: break;
  }
  return integer_bytes;
}

// Whether the C interfaces add a layout parameter. A routine with an `ordering` argument
// already has one.
bool needs_layout(const Contract& contract) {
  const auto is_matrix = [](const Argument& each) {
    return each.role == Role::kLeading || each.is_packed;
  };
  return std::ranges::any_of(contract.arguments, is_matrix) &&
         contract.arguments[0].name.view() != "ordering";
}

}  // namespace

std::string symbol_name(std::string_view routine, Interface interface) {
  const std::string name(routine);
  switch (interface) {
    case Interface::kFortran: break;
    case Interface::kCblas: return "cblas_" + name;
    case Interface::kCblasSub: return "cblas_" + name + "_sub";
    case Interface::kMkl:  // The name starts with "mkl_".
      return "MKL_" + std::string(1, static_cast<char>(std::toupper(name.at(4)))) + name.substr(5);
    case Interface::kLapacke: return "LAPACKE_" + name;
    case Interface::kLapackeWork: return "LAPACKE_" + name + "_work";
  }
  return name + "_";
}

Signature::Signature(const Routine& routine, const Contract& contract, Interface interface,
                     size_t integer_bytes)
    : routine_(&routine),
      contract_(&contract),
      interface_(interface),
      integer_bytes_(static_cast<uint8_t>(contract.has_wide_integers ? 8 : integer_bytes)) {
  if (interface != Interface::kFortran && needs_layout(contract))
    parameters_[size_++] = {kNoArgument, true, Parameter::Kind::kLayout};
  for (size_t index = 0; index < contract.arguments.size(); ++index) add(index);
  if (routine.batching != Batching::kNone) add_batch_parameter(Parameter::Kind::kCount);
  if (routine.batching == Batching::kGroups) add_batch_parameter(Parameter::Kind::kGroupSizes);
}

void Signature::add(size_t index) {
  const Argument& argument = contract_->arguments[index];
  element_bytes_[index] = size_of(argument.element, routine_->precision, integer_bytes_);

  // Include workspaces that LAPACKE allocates itself: their sizes overflow just as
  // a caller's would.
  if (is_workspace(index) && argument.role != Role::kLeading && applies(argument.domain))
    workspaces_ |= bit(index);
  if (!is_passed(index)) return;

  parameters_[size_++] = {static_cast<uint8_t>(index), is_by_value(argument)};
  passed_ |= bit(index);
  if (argument.is_array()) arrays_ |= bit(index);
  if (argument.role == Role::kResult) results_ |= bit(index);
  if (argument.has_values || argument.must_be_finite || argument.summary != Summary::kNone) {
    inspected_ |= bit(index);
  }
  if (argument.role == Role::kLetter && interface_ == Interface::kFortran) ++hidden_;

  const bool is_spacing = argument.role == Role::kLeading || argument.role == Role::kIncrement;
  if (is_spacing && routine_->batching == Batching::kStrided)
    add_batch_parameter(Parameter::Kind::kStride, index - 1);
}

void Signature::add_batch_parameter(Parameter::Kind kind, size_t argument) {
  const bool by_value = interface_ != Interface::kFortran && kind != Parameter::Kind::kGroupSizes;
  parameters_[size_++] = {static_cast<uint8_t>(argument), by_value, kind};
}

bool Signature::applies(Domain domain) const {
  switch (domain) {
    case Domain::kNone: break;
    case Domain::kAll: return true;
    case Domain::kReal: return !is_complex(routine_->precision);
    case Domain::kComplex: return is_complex(routine_->precision);
    case Domain::kCblas: return interface_ == Interface::kCblasSub;
    case Domain::kLapacke: return interface_ == Interface::kLapacke;
    case Domain::kFortran: return interface_ == Interface::kFortran;
  }
  return false;
}

// A scratch array, or its length or leading dimension.
bool Signature::is_workspace(size_t index) const {
  const Role role = contract_->arguments[index].role;
  const Role before = index > 0 ? contract_->arguments[index - 1].role : Role::kInteger;
  return role == Role::kScratch || (role == Role::kLength && before != Role::kData) ||
         (role == Role::kLeading && before == Role::kScratch);
}

bool Signature::is_passed(size_t index) const {
  const Argument& argument = contract_->arguments[index];
  if (!applies(argument.domain)) return false;
  if (argument.name.view() == "info") return interface_ == Interface::kFortran;
  return interface_ != Interface::kLapacke || !is_workspace(index);
}

bool Signature::is_by_value(const Argument& argument) const {
  if (argument.role == Role::kCallback) return true;
  if (routine_->batching == Batching::kGroups) return false;
  if (interface_ == Interface::kFortran || argument.is_array() || argument.role == Role::kResult) {
    return false;
  }
  const bool is_complex_number = argument.role == Role::kNumber &&
                                 argument.element == Element::kScalar &&
                                 is_complex(routine_->precision);
  if (is_complex_number && contract_->library == Library::kBlas) {
    return interface_ != Interface::kCblas;
  }
  return !applies(argument.updated_in);
}

char letter_from_cblas(char initial, int enumerator) {
  const Enumeration& values = enumeration_of(initial);
  const int64_t place = int64_t{enumerator} - values.first;
  return place >= 0 && place < std::ssize(values.letters)
             ? values.letters[static_cast<size_t>(place)]
             : '\0';
}

int cblas_from_letter(char initial, char letter) {
  const Enumeration& values = enumeration_of(initial);
  const size_t place = values.letters.find(letter);
  return place == std::string_view::npos ? 0 : values.first + static_cast<int>(place);
}

}  // namespace tensan::contracts

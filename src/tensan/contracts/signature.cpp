#include "tensan/contracts/signature.h"

#include <algorithm>

#include "tensan/contracts/evaluation.h"

namespace tensan::contracts {
namespace {

struct Enumeration {
  std::string_view argument;  // How the argument's name starts.
  int first;
  std::string_view letters;
};

// OpenBLAS adds a fourth operation, conjugation alone, which needs what 'N' does.
constexpr std::array kEnumerations = {
    Enumeration{"trans", 111, "NTCN"}, Enumeration{"uplo", 121, "UL"},
    Enumeration{"diag", 131, "NU"}, Enumeration{"side", 141, "LR"}};

const Enumeration& enumeration_of(char initial) {
  return *std::find_if(kEnumerations.begin(), kEnumerations.end() - 1,
                       [&](const Enumeration& each) { return each.argument[0] == initial; });
}

bool has_layout(const Argument& argument) {
  return argument.role == Role::kLeading || argument.is_packed;
}

}  // namespace

std::string symbol_name(std::string_view routine, Interface interface) {
  const std::string name(routine);
  switch (interface) {
    case Interface::kFortran: break;
    case Interface::kCblas: return "cblas_" + name;
    case Interface::kCblasSub: return "cblas_" + name + "_sub";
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
      integer_bytes_(static_cast<uint8_t>(integer_bytes)) {
  if (interface != Interface::kFortran && std::ranges::any_of(contract.arguments, has_layout)) {
    parameters_[size_++] = {kNoArgument, true};
  }
  for (size_t index = 0; index < contract.arguments.size(); ++index) add(index);
}

void Signature::add(size_t index) {
  const Argument& argument = contract_->arguments[index];
  const uint8_t real_bytes = is_single(routine_->precision) ? 4 : 8;
  element_bytes_[index] = integer_bytes_;
  if (argument.element == Element::kReal) element_bytes_[index] = real_bytes;
  if (argument.element == Element::kScalar) {
    element_bytes_[index] = is_complex(routine_->precision) ? 2 * real_bytes : real_bytes;
  }

  // LAPACKE's own workspace overflows when the caller's would.
  const bool is_workspace = argument.role == Role::kScratch || argument.role == Role::kLength;
  if (is_workspace && applies(argument.domain)) workspaces_ |= bit(index);
  if (!is_passed(argument)) return;

  parameters_[size_++] = {static_cast<uint8_t>(index), is_by_value(argument)};
  passed_ |= bit(index);
  if (argument.is_array()) arrays_ |= bit(index);
  if (argument.role == Role::kResult) results_ |= bit(index);
  if (argument.has_values || argument.must_be_finite || argument.summary != Summary::kNone) {
    inspected_ |= bit(index);
  }
  if (argument.role == Role::kLetter && interface_ == Interface::kFortran) ++hidden_;
}

bool Signature::applies(Domain domain) const {
  switch (domain) {
    case Domain::kNone: break;
    case Domain::kAll: return true;
    case Domain::kReal: return !is_complex(routine_->precision);
    case Domain::kComplex: return is_complex(routine_->precision);
    case Domain::kCblas: return interface_ == Interface::kCblasSub;
    case Domain::kLapacke: return interface_ == Interface::kLapacke;
  }
  return false;
}

bool Signature::is_passed(const Argument& argument) const {
  if (!applies(argument.domain)) return false;
  if (argument.name.view() == "info") return interface_ == Interface::kFortran;
  return interface_ != Interface::kLapacke ||
         (argument.role != Role::kScratch && argument.role != Role::kLength);
}

bool Signature::is_by_value(const Argument& argument) const {
  if (argument.role == Role::kCallback) return true;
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

// Writes the X-macro lists that other source files include.

#include <algorithm>
#include <cctype>

#include "tensan/contracts/generator/write.h"

namespace tensan::contracts::generator {
namespace {

// The parameters' types, in the letters that has_type() in lapack/call.h expects.
std::string typed_parameters(const Signature& signature) {
  std::string types;
  for (const Parameter& parameter : signature.parameters()) {
    if (parameter.argument == kNoArgument) continue;
    const Argument& argument = signature.contract().arguments[parameter.argument];
    const char* arrays = argument.is_output ? "TRXHJJ" : "trxhjj";
    if (!parameter.by_value && argument.role != Role::kNumber) {
      types += arrays[static_cast<size_t>(argument.element)];
    } else {
      types += argument.role == Role::kLetter ? 'l' : (argument.role == Role::kNumber ? 'n' : 'i');
    }
  }
  return types;
}

// The parameter's type, as the letter that tests/contracts/prototypes.cpp expects.
char c_type(const Signature& signature, const Parameter& parameter) {
  if (parameter.argument == kNoArgument) return 'i';
  const Argument& argument = signature.contract().arguments[parameter.argument];
  if (argument.role == Role::kCallback) return 'f';
  const Precision precision = signature.routine().precision;
  char type = 'i';
  if (argument.role == Role::kLetter && signature.interface() != Interface::kCblas) type = 'l';
  if (argument.element == Element::kScalar) type = static_cast<char>(precision);
  if (argument.element == Element::kReal) type = is_single(precision) ? 's' : 'd';
  if (argument.element == Element::kOther)
    type = "dszc"[std::string_view("sdcz").find(static_cast<char>(precision))];
  if (argument.element == Element::kHalf) type = 'h';
  return parameter.by_value ? type : static_cast<char>(std::toupper(type));
}

}  // namespace

void write_families(std::ostream& out, const Table& table) {
  for (const Entry& entry : table.entries) {
    out << "TENSAN_FAMILY(\"" << entry.family << "\"";
    for (const char letter : {'s', 'd', 'c', 'z'}) {
      const auto version =
          std::ranges::find(entry.versions, static_cast<Precision>(letter), &Version::precision);
      if (version == entry.versions.end()) {
        out << ", {}";
        continue;
      }
      const auto routine = std::ranges::find(table.routines, version->name,
                                             [](auto& each) { return each.name.view(); });
      out << ", {" << routine - table.routines.begin() << ", \""
          << typed_parameters(table.signature(*routine, Interface::kLapackeWork)) << "\"}";
    }
    out << ")\n";
  }
}

void write_prototypes(std::ostream& out, const Table& table) {
  for (const EntryPoint& point : table.entry_points) {
    const Routine& routine = table.routines[point.routine];
    std::string symbol = symbol_name(routine.name.view(), point.interface);
    if (!table.declared.contains(symbol)) symbol.insert(0, "openblas_");
    if (!table.declared.contains(symbol) || routine.batching != Batching::kNone) continue;
    const Signature signature = table.signature(routine, point.interface);
    out << "TENSAN_PROTOTYPE(" << symbol << ", \"";
    for (const Parameter& parameter : signature.parameters()) out << c_type(signature, parameter);
    out << "\")\n";
  }
}

void write_entry_points(std::ostream& out, const Table& table) {
  for (size_t number = 0; const EntryPoint& point : table.entry_points) {
    const std::string_view name = table.routines[point.routine].name.view();
    const bool is_fortran = point.interface == Interface::kFortran;
    out << (is_fortran ? "TENSAN_FORTRAN_ENTRY(" : "TENSAN_C_ENTRY(") << number++ << ", "
        << (is_fortran ? std::string(name) : symbol_name(name, point.interface)) << ")\n";
  }
}

}  // namespace tensan::contracts::generator

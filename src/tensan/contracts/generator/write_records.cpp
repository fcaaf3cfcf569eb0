#include <algorithm>
#include <cctype>

#include "tensan/contracts/generator/write.h"

namespace tensan::contracts::generator {
namespace {

std::string clause(const Entry& entry, size_t index, const std::string& word,
                   const std::string& otherwise) {
  const auto& clauses = entry.descriptions[index].clauses;
  const auto found = clauses.find(word);
  return "(" + (found != clauses.end() && !found->second.empty() ? found->second : otherwise) + ")";
}

std::string query_condition(const Entry& entry) {
  if (!entry.query.empty()) return entry.query;
  std::string condition = "false";
  for (const Argument& argument : entry.arguments) {
    if (argument.role == Role::kLength)
      condition += " || " + std::string(argument.name.view()) + " == -1";
  }
  return condition;
}

bool multiplies(const Entry& entry) {
  std::string text = entry.idle;
  for (const std::string& definition : entry.definitions) text += definition;
  for (const Description& description : entry.descriptions) {
    text += description.kind;
    for (const auto& [word, formula] : description.clauses) text += word != "sample" ? formula : "";
  }
  return text.find('*') != std::string::npos;
}

void write_names(std::ostream& out, const Entry& entry) {
  out << "  using Value [[maybe_unused]] = " << (multiplies(entry) ? "Count" : "int64_t") << ";\n";
  out << "  [[maybe_unused]] const bool complex = call.is_complex, row_major = "
         "call.is_row_major;\n";
  for (const bool sizes_others : {false, true}) {
    for (size_t index = 0; index < entry.arguments.size(); ++index) {
      const Argument& argument = entry.arguments[index];
      const bool has_value = argument.role < Role::kResult || argument.summary != Summary::kNone;
      if (sizes_others ? !argument.sizes_others : !has_value) continue;
      out << "  [[maybe_unused]] const Value " << argument.name.view() << " = ";
      if (sizes_others)
        out << "!call.has_returned ? Value" << clause(entry, index, "at_least", "") << " : ";
      out << "call.values[" << index << "];\n";
    }
  }
  out << "  [[maybe_unused]] const bool query = " << query_condition(entry) << ";\n";
  for (const std::string& definition : entry.definitions)
    out << "  [[maybe_unused]] const auto " << definition << ";\n";
  out << "  [[maybe_unused]] const bool idle = query || (" << entry.idle << ");\n";
}

std::string least_leading(const Entry& entry, size_t index) {
  const std::string shape = "call.needs[" + std::to_string(index - 1) + "].shape";
  const std::string wanted = clause(entry, index - 1, "if", "true");
  if (entry.validates) return wanted + " ? max(1, " + shape + ".height) : 1";
  return wanted + " && !idle ? least_harmless_leading(" + shape + ") : -kAll";
}

void write_scalar(std::ostream& out, const Entry& entry, size_t index) {
  const Argument& argument = entry.arguments[index];
  const std::string name(argument.name.view());
  std::string legal = clause(entry, index, "legal", "true");
  if (argument.excludes_zero || argument.role == Role::kCallback) legal += " && " + name + " != 0";
  if (argument.role == Role::kLetter && !argument.is_lenient) {
    legal += " && (false";
    for (const char letter : argument.letters.view())
      legal += " || " + name + " == '" + letter + "'";
    legal += ")";
  }
  if (argument.role >= Role::kInteger && argument.role <= Role::kLength) {
    const std::string least =
        argument.role == Role::kLeading ? least_leading(entry, index) : "-kAll";
    out << "  set_range(call, " << index << ", " << clause(entry, index, "min", least) << ", "
        << clause(entry, index, "max", "kAll") << ");\n";
    legal += " && is_in_range(call, " + std::to_string(index) + ")";
  }
  const std::string applies =
      clause(entry, index, "if", argument.role == Role::kLength ? "!query" : "true");
  out << "  masks.require(" << index << ", !" << applies << " || (" << legal << "));\n";
}

void write_array(std::ostream& out, const Entry& entry, size_t index) {
  const Argument& argument = entry.arguments[index];
  const std::string need = "  call.needs[" + std::to_string(index) + "]";
  const bool is_always =
      entry.descriptions[index].clauses.contains("always") || argument.name.view() == "info";
  const bool has_length =
      index + 1 < entry.arguments.size() && entry.arguments[index + 1].role == Role::kLength;

  // Even an idle routine writes the optimal length to the first element of its workspace.
  std::string shape = entry.shapes[index];
  std::string active = argument.role == Role::kResult ? "!query" : "!idle";
  if (has_length && !is_always) shape = "idle ? vector(1) : " + shape;
  if (has_length || is_always) active = "true";

  out << need << ".shape = " << shape << ";\n";
  out << "  call.extents[" << index << "] = plain_extent(" << need << ".shape, ";
  if (argument.spacing == kNoArgument) {
    out << "0, false);\n";
  } else {
    const Argument& spacing = entry.arguments[argument.spacing];
    out << "narrow(" << spacing.name.view() << "), "
        << (spacing.role == Role::kIncrement ? "true" : "row_major") << ");\n";
  }
  if (argument.must_be_finite)
    out << need << ".finite = " << clause(entry, index, "finite", shape) << ";\n";
  if (argument.has_values) {
    out << "  set_range(call, " << index << ", " << entry.descriptions[index].clauses.at("values")
        << ");\n";
  }
  out << "  masks.use(" << index << ", " << active << " && " << clause(entry, index, "if", "true")
      << ", " << clause(entry, index, "writes", argument.is_output ? "true" : "false") << ");\n";
}

void write_argument(std::ostream& out, const Argument& argument) {
  const auto number = [](auto value) { return static_cast<int>(value); };
  out << "    {{\"" << argument.name.view() << "\"}, Role{" << number(argument.role)
      << "}, Element{" << number(argument.element) << "}, Domain{" << number(argument.domain)
      << "}, Domain{" << number(argument.updated_in) << "}, {\"" << argument.letters.view()
      << "\"}, Summary{" << number(argument.summary) << "}, " << number(argument.spacing) << ", "
      << number(argument.partner);
  for (const bool flag : {argument.is_input, argument.is_output, argument.is_packed,
                          argument.is_lenient, argument.has_values, argument.excludes_zero,
                          argument.must_be_finite, argument.sizes_others}) {
    out << ", " << flag;
  }
  out << "},\n";
}

void write_entry(std::ostream& out, const Entry& entry, size_t number) {
  out << "\n// " << entry.place << "\nconstexpr Argument kArguments" << number << "[] = {\n";
  for (const Argument& argument : entry.arguments) write_argument(out, argument);
  out << "};\nvoid evaluate_" << entry.family << "_" << number << "(Evaluation& call) {\n";
  write_names(out, entry);
  out << "  call.is_query = query;\n  Masks masks;\n";
  for (size_t index = 0; index < entry.arguments.size(); ++index) {
    (entry.shapes[index].empty() ? write_scalar : write_array)(out, entry, index);
    if (entry.descriptions[index].clauses.contains("unsure"))
      out << "  masks.doubt(" << index << ", " << clause(entry, index, "unsure", "true") << ");\n";
  }
  out << "  masks.store(call);\n}\n";
}

void write_samples_of(std::ostream& out, const Entry& entry, size_t number) {
  out << "\n// " << entry.place << "\nbool is_untried_" << number << "(TENSAN_CALL_PARAMETERS) {\n";
  write_names(out, entry);
  out << "  return " << entry.untried << ";\n}\n";
  out << "std::optional<Number> sample_" << number << "(TENSAN_SAMPLE_PARAMETERS) {\n";
  const auto has_sample = [](const Description& each) { return each.clauses.contains("sample"); };
  if (std::ranges::any_of(entry.descriptions, has_sample)) write_names(out, entry);
  for (size_t index = 0; index < entry.arguments.size(); ++index) {
    if (!has_sample(entry.descriptions[index])) continue;
    out << "  if (argument == " << index << ") return to_number"
        << clause(entry, index, "sample", "usual") << ";\n";
  }
  out << "  return std::nullopt;\n}\n";
}

}  // namespace

void write_samples(std::ostream& out, const Table& table) {
  for (size_t number = 0; number < table.entries.size(); ++number)
    write_samples_of(out, table.entries[number], number);
  out << "\nconstexpr Sampling kSamplings[] = {\n";
  for (size_t number = 0; number < table.entries.size(); ++number)
    out << "    {is_untried_" << number << ", sample_" << number << "},\n";
  out << "};\n";
}

void write_records(std::ostream& out, const Table& table) {
  out << std::boolalpha
      << "#include \"tensan/contracts/formulas.h\"\n#include \"tensan/contracts/signature.h\"\n\n"
      << "namespace tensan::contracts {\nnamespace {\n\nusing namespace formulas;\n";
  for (size_t number = 0; number < table.entries.size(); ++number)
    write_entry(out, table.entries[number], number);

  out << "\nconstexpr Contract kContracts[] = {\n";
  for (size_t number = 0; const Entry& entry : table.entries) {
    out << "    {kArguments" << number << ", evaluate_" << entry.family << "_" << number
        << ", Library{" << static_cast<int>(entry.library) << "}, " << entry.validates << ", "
        << entry.has_wide_integers << "},\n";
    ++number;
  }
  out << "};\n\nconstexpr Routine kRoutines[] = {\n";
  for (const Routine& routine : table.routines) {
    out << "    {{\"" << routine.name.view() << "\"}, Precision{'"
        << static_cast<char>(routine.precision) << "'}, " << routine.contract_index << ", Batching{"
        << static_cast<int>(routine.batching) << "}},\n";
  }
  out << "};\n\nconstexpr EntryPoint kEntryPoints[] = {\n";
  for (const EntryPoint& point : table.entry_points) {
    out << "    {" << point.routine << ", Interface{" << static_cast<int>(point.interface)
        << "}},\n";
  }
  out << "};\n\n}  // namespace\n\n"
      << "const Contract& Routine::contract() const { return kContracts[contract_index]; }\n"
      << "std::span<const Routine> routines() { return kRoutines; }\n"
      << "std::span<const EntryPoint> entry_points() { return kEntryPoints; }\n\n"
      << "}  // namespace tensan::contracts\n";
}

}  // namespace tensan::contracts::generator

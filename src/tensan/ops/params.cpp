#include "tensan/ops/params.h"

#include <algorithm>
#include <array>
#include <optional>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"

namespace tensan {
namespace {

using internal::fail;

std::string_view type_name(const ParamValue& value) {
  constexpr std::array<std::string_view, std::variant_size_v<ParamValue>> kNames = {
      "true or false", "a 64-bit integer", "a number"};
  return kNames[value.index()];
}

const ParamSpec& find_spec(std::string_view name, std::span<const ParamSpec> specs) {
  const auto found = std::ranges::find(specs, name, &ParamSpec::name);
  if (found != specs.end()) return *found;
  std::vector<std::string_view> names;
  for (const ParamSpec& spec : specs) names.emplace_back(spec.name);
  throw Error(internal::unknown_name("parameter", name, names));
}

[[noreturn]] void refuse_value(const ParamSpec& spec, std::string_view text) {
  fail("expected {} to be {}, got {}", spec.name, type_name(spec.default_value),
       internal::quote(text));
}

std::optional<ParamValue> parse_like(const ParamValue& model, std::string_view text) {
  if (std::holds_alternative<bool>(model)) return internal::parse_bool(text);
  if (std::holds_alternative<int64_t>(model)) return internal::parse_integer(text);
  return internal::parse_real(text);
}

ParamValue converted(const ParamValue& value, const ParamSpec& spec) {
  if (value.index() == spec.default_value.index()) return value;
  if (std::holds_alternative<int64_t>(value) &&
      std::holds_alternative<double>(spec.default_value)) {
    return static_cast<double>(std::get<int64_t>(value));
  }
  refuse_value(spec, to_string(value));
}

template <class T>
T get(std::span<const Param> params, std::string_view name) {
  const auto found = std::ranges::find(params, name, &Param::name);
  if (found == params.end() || !std::holds_alternative<T>(found->value)) {
    fail("there is no parameter {} that is {}", internal::quote(name), type_name(T{}));
  }
  return std::get<T>(found->value);
}

}  // namespace

std::string to_string(const ParamValue& value) {
  return std::visit([](auto held) { return fmt::format("{}", held); }, value);
}

void Params::parse(std::string_view assignment, std::span<const ParamSpec> specs) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    fail("expected KEY=VALUE, got {}", internal::quote(assignment));
  const ParamSpec& spec = find_spec(internal::trim(assignment.substr(0, equals)), specs);
  const std::string_view text = internal::trim(assignment.substr(equals + 1));
  const std::optional<ParamValue> value = parse_like(spec.default_value, text);
  if (!value) refuse_value(spec, text);
  params_.push_back({spec.name, *value});
}

Params Params::completed(std::span<const ParamSpec> specs) const {
  for (const Param& param : params_) {
    if (std::ranges::count(params_, find_spec(param.name, specs).name, &Param::name) > 1) {
      fail("parameter {} is given twice", param.name);
    }
  }
  Params result;
  for (const ParamSpec& spec : specs) {
    const auto given = std::ranges::find(params_, spec.name, &Param::name);
    if (given == params_.end() && spec.required) fail("parameter {} is required", spec.name);
    result.params_.push_back(
        {spec.name, given != params_.end() ? converted(given->value, spec) : spec.default_value});
  }
  return result;
}

bool Params::flag(std::string_view name) const { return get<bool>(params_, name); }
int64_t Params::integer(std::string_view name) const { return get<int64_t>(params_, name); }
double Params::real(std::string_view name) const { return get<double>(params_, name); }

}  // namespace tensan

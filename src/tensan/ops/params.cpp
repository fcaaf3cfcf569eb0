#include "tensan/ops/params.h"

#include <algorithm>
#include <array>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan {
namespace {

using internal::fail;

std::string_view type_name(ParamType type) {
  constexpr std::array<std::string_view, 7> kNames = {
      "none",   "true or false",      "a 64-bit integer", "a number",
      "a word", "a list of integers", "a list of numbers"};
  return kNames[static_cast<size_t>(type)];
}

bool serves_as(ParamType actual, ParamType wanted) {
  using enum ParamType;
  if (actual == kInteger) return wanted != kNone && wanted != kFlag && wanted != kWord;
  return actual == wanted || (wanted == kReals && (actual == kReal || actual == kIntegers));
}

const ParamSpec& find_spec(std::string_view name, std::span<const ParamSpec> specs) {
  for (const ParamSpec& spec : specs) {
    if (spec.name == name || (!name.empty() && spec.alias == name)) return spec;
  }
  std::vector<std::string_view> names;
  for (const ParamSpec& spec : specs) names.push_back(spec.name);
  throw Error(internal::unknown_name("parameter", name, names));
}

bool accepts_word(const ParamSpec& spec, std::string_view word) {
  for (std::string_view rest = spec.words; !rest.empty();) {
    if (internal::take_field(rest, ' ') == word) return true;
  }
  return spec.words.empty() && spec.type == ParamType::kWord;
}

[[noreturn]] void refuse_value(const ParamSpec& spec, std::string_view text) {
  std::string expected(type_name(spec.type));
  if (!spec.words.empty()) {
    expected = (spec.type == ParamType::kWord ? "one of " : expected + " or one of ") +
               internal::join(internal::split(spec.words, ' '));
  }
  fail("expected {} to be {}, got {}", spec.name, expected, internal::quote(text));
}

std::optional<ParamValue> parse_number(std::string_view text) {
  const std::optional<int64_t> integer = internal::parse_integer(text);
  if (integer && (*integer != 0 || !text.starts_with('-'))) return *integer;
  if (const std::optional<double> real = internal::parse_real(text)) return *real;
  return std::nullopt;
}

// Parses "1,2", "1," or "", with any of Python's brackets.
std::optional<ParamValue> parse_list(std::string text) {
  std::erase_if(text, [](char c) { return c == '(' || c == ')' || c == '[' || c == ']'; });
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (std::string_view rest = internal::trim(text); !rest.empty(); rest = internal::trim(rest)) {
    const std::string_view item = internal::trim(internal::take_field(rest, ','));
    const std::optional<double> real = internal::parse_real(item);
    if (!real) return std::nullopt;
    reals.push_back(*real);
    if (const auto integer = internal::parse_integer(item)) integers.push_back(*integer);
  }
  return integers.size() == reals.size() ? ParamValue(integers) : ParamValue(reals);
}

std::optional<ParamValue> parse_value(const ParamSpec& spec, std::string_view text) {
  if (spec.may_be_none && (text == "none" || text == "None")) return ParamValue();
  if (accepts_word(spec, text)) return text;
  if (spec.type == ParamType::kFlag) {
    if (const std::optional<bool> flag = internal::parse_bool(text)) return *flag;
    return std::nullopt;
  }
  if (std::optional<ParamValue> number = parse_number(text)) return number;
  return parse_list(std::string(text));
}

bool fits(const ParamValue& value, const ParamSpec& spec) {
  if (value.type() == ParamType::kNone) return spec.may_be_none;
  if (value.type() == ParamType::kWord) return accepts_word(spec, to_string(value));
  return serves_as(value.type(), spec.type);
}

}  // namespace

ParamValue::ParamValue() : type_(ParamType::kNone) {}
ParamValue::ParamValue(bool flag) : type_(ParamType::kFlag), integer_(flag ? 1 : 0) {}
ParamValue::ParamValue(int64_t integer)
    : type_(ParamType::kInteger), integer_(integer), real_(static_cast<double>(integer)) {}
ParamValue::ParamValue(double real) : type_(ParamType::kReal), real_(real) {}
ParamValue::ParamValue(const char* word) : ParamValue(std::string_view(word)) {}
ParamValue::ParamValue(std::string_view word) : type_(ParamType::kWord), word_(word) {}
ParamValue::ParamValue(const std::vector<int64_t>& integers)
    : type_(ParamType::kIntegers), integers_(integers) {
  for (const int64_t integer : integers) reals_.push_back(static_cast<double>(integer));
}
ParamValue::ParamValue(const std::vector<double>& reals)
    : type_(ParamType::kReals), reals_(reals) {}

ParamValue ParamValue::of(const Scalar& number) {
  if (number.overflows(DType::kFloat64))
    fail("expected a number in the range of float64, got {}", to_string(number));
  // A long double can hold an integer that a double would round.
  const std::optional<int64_t> integer = number.integer();
  if (integer && (number.is_integral_ || number.value_ != number.real())) return *integer;
  return number.real();
}

ParamValue::ParamValue(const ParamValue& other) = default;
ParamValue& ParamValue::operator=(const ParamValue& other) = default;
ParamValue::~ParamValue() = default;

std::string to_string(const ParamValue& value) {
  switch (value.type_) {
    case ParamType::kNone: return "none";
    case ParamType::kFlag: return value.integer_ != 0 ? "true" : "false";
    case ParamType::kInteger: return fmt::format("{}", value.integer_);
    case ParamType::kReal: return fmt::format("{}", value.real_);
    case ParamType::kWord: return value.word_;
    default: break;
  }
  std::string text;
  for (size_t i = 0; i < value.reals_.size(); ++i) {
    text += value.integers_.empty() ? fmt::format("{},", value.reals_[i])
                                    : fmt::format("{},", value.integers_[i]);
  }
  if (value.reals_.size() > 1) text.pop_back();
  return text;
}

ParamSpec::ParamSpec(const char* param_name, const ParamValue& value)
    : name(param_name), type(value.type()), default_value(value) {}

ParamSpec ParamSpec::required(const char* name, ParamType type) {
  ParamSpec spec(name, {});
  spec.type = type;
  spec.is_required = true;
  return spec;
}

ParamSpec ParamSpec::list(const char* name, const ParamValue& number) {
  ParamSpec spec(name, number);
  spec.type = number.type() == ParamType::kReal ? ParamType::kReals : ParamType::kIntegers;
  return spec;
}

ParamSpec ParamSpec::optional(const char* name, ParamType type, const ParamValue& value) {
  ParamSpec spec(name, value);
  spec.type = type;
  spec.may_be_none = true;
  return spec;
}

ParamSpec ParamSpec::choice(const char* name, const char* words) {
  std::string_view rest = words;
  return ParamSpec(name, internal::take_field(rest, ' ')).or_words(words);
}

ParamSpec ParamSpec::or_words(const char* more_words) const {
  ParamSpec spec = *this;
  spec.words = more_words;
  return spec;
}

ParamSpec ParamSpec::or_name(const char* other_name) const {
  ParamSpec spec = *this;
  spec.alias = other_name;
  return spec;
}

Param::Param(std::string_view param_name, const ParamValue& param_value)
    : name(param_name), value(param_value) {}
Param::Param(const Param& other) = default;
Param& Param::operator=(const Param& other) = default;
Param::~Param() = default;

Params::Params() = default;
Params::Params(std::initializer_list<Param> params) : params_(params) {}
Params::Params(const Params& other) = default;
Params::Params(Params&& other) noexcept = default;
Params::~Params() = default;

Params& Params::operator=(Params other) noexcept {
  params_.swap(other.params_);
  return *this;
}

void Params::set(std::string_view name, const ParamValue& value) {
  const auto found = std::ranges::find(params_, name, &Param::name);
  (found != params_.end() ? *found : params_.emplace_back(name, value)).value = value;
}

void Params::parse(std::string_view assignment, std::span<const ParamSpec> specs) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    fail("expected KEY=VALUE, got {}", internal::quote(assignment));
  const ParamSpec& spec = find_spec(internal::trim(assignment.substr(0, equals)), specs);
  const std::string_view text = internal::trim(assignment.substr(equals + 1));
  const std::optional<ParamValue> value = parse_value(spec, text);
  if (!value || !fits(*value, spec)) refuse_value(spec, text);
  params_.emplace_back(spec.name, *value);
}

Params Params::completed(std::span<const ParamSpec> specs) const {
  for (const Param& param : params_) find_spec(param.name, specs);
  Params result;
  result.params_.reserve(specs.size());
  for (const ParamSpec& spec : specs) {
    const ParamValue* given = nullptr;
    for (const Param& param : params_) {
      if (param.name != spec.name && param.name != spec.alias) continue;
      if (given != nullptr) fail("parameter {} is given twice", spec.name);
      if (!fits(param.value, spec)) refuse_value(spec, to_string(param.value));
      given = &param.value;
    }
    if (given == nullptr && spec.is_required) fail("parameter {} is required", spec.name);
    result.params_.emplace_back(spec.name, given != nullptr ? *given : spec.default_value);
  }
  return result;
}

const ParamValue& Params::operator[](std::string_view name) const {
  const auto found = std::ranges::find(params_, name, &Param::name);
  if (found == params_.end()) fail("there is no parameter {}", internal::quote(name));
  return found->value;
}

const ParamValue& Params::find(std::string_view name, ParamType type) const {
  const ParamValue& value = (*this)[name];
  if (!serves_as(value.type(), type)) {
    fail("expected {} to be {}, got {}", name, type_name(type), internal::quote(to_string(value)));
  }
  return value;
}

bool Params::is_none(std::string_view name) const {
  return (*this)[name].type() == ParamType::kNone;
}
bool Params::flag(std::string_view name) const {
  return find(name, ParamType::kFlag).integer_ != 0;
}
int64_t Params::integer(std::string_view name) const {
  return find(name, ParamType::kInteger).integer_;
}
double Params::real(std::string_view name) const { return find(name, ParamType::kReal).real_; }
Scalar Params::scalar(std::string_view name) const {
  const ParamValue& value = find(name, ParamType::kReal);
  return value.type() == ParamType::kInteger ? Scalar(value.integer_) : Scalar(value.real_);
}
std::string_view Params::word(std::string_view name) const {
  return find(name, ParamType::kWord).word_;
}

std::span<const int64_t> Params::integers(std::string_view name) const {
  const ParamValue& value = find(name, ParamType::kIntegers);
  if (value.type() == ParamType::kInteger) return {&value.integer_, 1};
  return value.integers_;
}

std::span<const double> Params::reals(std::string_view name) const {
  const ParamValue& value = find(name, ParamType::kReals);
  if (value.type() == ParamType::kInteger || value.type() == ParamType::kReal) {
    return {&value.real_, 1};
  }
  return value.reals_;
}

}  // namespace tensan

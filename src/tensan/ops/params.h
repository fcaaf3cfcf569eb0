#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tensan {

using ParamValue = std::variant<bool, int64_t, double>;

// As `tensan op` reads it.
std::string to_string(const ParamValue& value);

// A parameter that an operator takes. Its type is that of `default_value`.
struct ParamSpec {
  std::string name;
  ParamValue default_value;
  bool required = false;  // If so, `default_value` gives the type only.
};

struct Param {
  std::string name;
  ParamValue value;
};

// The parameters of one call, as in {{"threshold", 0.5}, {"topk", 3}}.
class Params {
 public:
  Params() = default;
  Params(std::initializer_list<Param> params) : params_(params) {}

  // Reads KEY=VALUE. Throws Error unless `specs` has the key, and the value is of its type.
  void parse(std::string_view assignment, std::span<const ParamSpec> specs);

  // Every parameter in `specs`, with defaults for those not given. Throws Error if one is unknown,
  // repeated, missing or of the wrong type.
  Params completed(std::span<const ParamSpec> specs) const;

  // These throw Error unless there is such a parameter of that type.
  bool flag(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;

  std::span<const Param> all() const { return params_; }

 private:
  std::vector<Param> params_;
};

}  // namespace tensan

#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/tensor/scalar.h"

namespace tensan {

enum class ParamType : uint8_t { kNone, kFlag, kInteger, kReal, kWord, kIntegers, kReals };

// An integer also serves as a real, and a number as a list of one.
class ParamValue {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  ParamValue();  // None.
  ParamValue(bool flag);
  ParamValue(int64_t integer);
  ParamValue(double real);
  ParamValue(const char* word);
  ParamValue(std::string_view word);
  ParamValue(const std::vector<int64_t>& integers);
  ParamValue(const std::vector<double>& reals);
  // An integer beyond the range of int64_t is a real.
  template <class T>
    requires std::integral<T> || std::same_as<T, long double> || std::same_as<T, Scalar>
  ParamValue(T number) : ParamValue(of(number)) {}
  template <std::same_as<Integer> T>
  ParamValue(T integer) : ParamValue(int64_t{integer}) {}
  template <class T>
  ParamValue(const std::optional<T>& value)
      : ParamValue(value ? ParamValue(*value) : ParamValue()) {}
  // NOLINTEND(google-explicit-constructor)

  ParamValue(const ParamValue& other);
  ParamValue& operator=(const ParamValue& other);
  ~ParamValue();

  ParamType type() const { return type_; }

 private:
  friend class Params;
  friend std::string to_string(const ParamValue& value);

  static ParamValue of(const Scalar& number);

  ParamType type_;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string word_;
  std::vector<int64_t> integers_;
  std::vector<double> reals_;
};

// In the syntax that `tensan op` parses.
std::string to_string(const ParamValue& value);

// A parameter that an operator takes. The strings must outlive it, as literals do.
struct ParamSpec {
  // Its type is that of the default.
  ParamSpec(const char* param_name, const ParamValue& value);

  static ParamSpec required(const char* name, ParamType type);

  // A list, whose default is one number of its type.
  static ParamSpec list(const char* name, const ParamValue& number);

  // A parameter that may be none. It defaults to none, unless `value` is given.
  static ParamSpec optional(const char* name, ParamType type, const ParamValue& value = {});

  // One of `words`, which are separated by spaces. The first is the default.
  static ParamSpec choice(const char* name, const char* words);

  // The same parameter, accepting these words as well, or this name as well.
  ParamSpec or_words(const char* more_words) const;
  ParamSpec or_name(const char* other_name) const;

  std::string_view name;
  ParamType type;
  ParamValue default_value;
  bool is_required = false;
  bool may_be_none = false;
  std::string_view words;  // The allowed words. If empty, a kWord may be any word.
  std::string_view alias;
};

struct Param {
  Param(std::string_view param_name, const ParamValue& param_value);
  Param(const Param& other);
  Param& operator=(const Param& other);
  ~Param();

  std::string name;
  ParamValue value;
};

// The parameters of one call, as in {{"threshold", 0.5}, {"topk", 3}}.
class Params {
 public:
  Params();
  Params(std::initializer_list<Param> params);
  Params(const Params& other);
  Params(Params&& other) noexcept;
  Params& operator=(Params other) noexcept;
  ~Params();

  // Adds or replaces one.
  void set(std::string_view name, const ParamValue& value);

  // Reads KEY=VALUE. Throws Error unless `specs` has the key, and the value is of its type.
  void parse(std::string_view assignment, std::span<const ParamSpec> specs);

  // Every parameter in `specs`, with defaults for those not given. Throws Error if one is unknown,
  // repeated, missing or of the wrong type.
  Params completed(std::span<const ParamSpec> specs) const;

  // These throw Error unless there is such a parameter, and it can serve as that type.
  const ParamValue& operator[](std::string_view name) const;
  bool is_none(std::string_view name) const;
  bool flag(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  Scalar scalar(std::string_view name) const;  // As real, but an integer stays exact.
  std::string_view word(std::string_view name) const;
  std::span<const int64_t> integers(std::string_view name) const;
  std::span<const double> reals(std::string_view name) const;

  std::span<const Param> all() const { return params_; }

 private:
  const ParamValue& find(std::string_view name, ParamType type) const;

  std::vector<Param> params_;
};

}  // namespace tensan

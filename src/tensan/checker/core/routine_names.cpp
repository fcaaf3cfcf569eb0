#include "tensan/checker/core/routine_names.h"

#include <algorithm>
#include <array>

namespace tensan::checker {

std::string in_lower_case(std::string_view symbol) {
  std::string text(symbol);
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

RoutineName routine_of(std::string_view symbol) {
  const auto drop_prefix = [&](std::string_view text) {
    return symbol.starts_with(text) && (symbol.remove_prefix(text.size()), true);
  };
  const auto drop_suffix = [&](std::string_view text) {
    return symbol.ends_with(text) && (symbol.remove_suffix(text.size()), true);
  };
  drop_prefix("scipy_");
  const bool is_c = drop_prefix("cblas_") || drop_prefix("lapacke_");
  const bool is_decorated = drop_suffix("_64_") || (is_c && drop_suffix("64_")) || drop_suffix("_");
  drop_suffix("_64");
  if (is_c) drop_suffix("_work");

  constexpr std::array kWithoutArrays = {"lamc3",    "labad",  "cabs1",  "isnan",
                                         "nancheck", "ilaenv", "iparmq", "ieeeck",
                                         "xerbla",   "secnd",  "second", "get_size"};
  const auto is_part = [&](std::string_view part) { return symbol.find(part) != symbol.npos; };
  if (symbol.size() < 4 || std::ranges::any_of(kWithoutArrays, is_part)) return {};
  const bool is_copy = symbol.starts_with("mkl_") && (is_part("omat") || is_part("imat"));
  const bool has_precision = std::string_view("sdczi").find(symbol[0]) != symbol.npos;
  if (!is_c && !is_copy && !has_precision && !is_part("gemm")) return {};
  return {symbol, !is_c && !is_decorated};
}

}  // namespace tensan::checker

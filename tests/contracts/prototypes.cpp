// Compiles only if every entry of the table agrees with the system's prototypes for it.

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tests/contracts/prototype_headers.h"

namespace {

// A precision's letter, or l, i and f for a letter, an integer and a function. A pointer to one of
// those is in upper case. Fortran's hidden lengths are #, and void is v.
template <class T>
constexpr char code() {
  using Bare = std::remove_cv_t<T>;
  if constexpr (std::is_pointer_v<Bare>) {
    using Pointee = std::remove_pointer_t<Bare>;
    return std::is_function_v<Pointee> ? 'f' : static_cast<char>(code<Pointee>() - 'a' + 'A');
  }
  if (std::is_same_v<Bare, char>) return 'l';
  if (std::is_same_v<Bare, int> || std::is_enum_v<Bare>) return 'i';
  if (std::is_same_v<Bare, uint16_t>) return 'h';
#ifdef __FLT16_MAX__  // OpenBLAS declares half precision with this type, if the compiler has it.
  if (std::is_same_v<Bare, _Float16>) return 'h';
#endif
  if (std::is_same_v<Bare, size_t>) return '#';
  if (std::is_same_v<Bare, float>) return 's';
  if (std::is_same_v<Bare, double>) return 'd';
  if (std::is_same_v<Bare, std::complex<float>>) return 'c';
  if (std::is_same_v<Bare, std::complex<double>>) return 'z';
  return std::is_void_v<Bare> ? 'v' : '?';
}

// BLAS's headers pass complex numbers as pointers to void, or to their parts.
constexpr bool stands_for(char declared, char wanted, bool is_blas) {
  if (wanted != 'C' && wanted != 'Z') return declared == wanted;
  return declared == wanted || declared == 'V' ||
         (is_blas && declared == (wanted == 'C' ? 'S' : 'D'));
}

template <class Result, class... Parameters>
constexpr bool agrees(Result (* /*function*/)(Parameters...), std::string_view name,
                      std::string_view wanted) {
  constexpr std::array kDeclared = {code<Parameters>()...};
  for (size_t i = 0; i < kDeclared.size(); ++i) {
    if (!stands_for(kDeclared[i], i < wanted.size() ? wanted[i] : '#',
                    name[0] == 'o' || name.starts_with("cblas")))
      return false;
  }
  return wanted.size() <= kDeclared.size();
}

#define TENSAN_PROTOTYPE(symbol, types)         \
  static_assert(agrees(symbol, #symbol, types), \
                #symbol " is not declared as its contract says: " types);
#include "prototypes.def"

}  // namespace

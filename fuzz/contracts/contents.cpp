// Array contents that let a routine run to completion: definite matrices, valid pivots, true Schur
// forms.

#include <bit>
#include <cstring>

#include "fuzz/contracts/samples.h"
#include "fuzz/contracts/trial.h"
#include "tensan/base/random.h"

namespace tensan::fuzz {
namespace {

using contracts::Call;
using contracts::Element;
using contracts::MatrixRegion;

class Filler {
 public:
  Filler(const Call& call, size_t index, uint64_t seed)
      : call_(call),
        index_(index),
        argument_(call.argument(index)),
        name_(argument_.name.view()),
        family_(call.signature().routine().name.view().substr(1)),
        shape_(call.need(index).shape),
        seed_(seed) {}

  void fill() const {
    if (argument_.role == contracts::Role::kResult) return store(0, sampled(0, 0, 1));
    const contracts::Footprint footprint = call_.footprint(index_);
    for (int64_t offset = 0; offset < footprint.extent(); ++offset) store(offset, 3);
    if (!argument_.is_input) return;
    for (int64_t line = footprint.first_line(); line < footprint.end_line(); ++line) {
      const contracts::Footprint::Run run = footprint.run(line);
      for (int64_t offset = run.begin; offset < run.end; ++offset) store(offset, element(offset));
    }
  }

 private:
  bool has_integers() const { return argument_.element >= Element::kInteger; }
  int64_t scalar(std::string_view name) const { return call_.value(call_.index_of(name)); }

  internal::Random random(int64_t i, int64_t j) const {
    return internal::Random(seed_ + (index_ << 16) + (static_cast<uint64_t>(i & 0xfffff) << 22) +
                            (static_cast<uint64_t>(j & 0xfffff) << 42));
  }
  Number noise(int64_t i, int64_t j) const {
    internal::Random source = random(i, j);
    return {source.signed_unit(), source.signed_unit()};
  }

  Cell cell(int64_t i, int64_t j, Number usual) const {
    return {i,
            j,
            usual,
            noise(i, j),
            static_cast<int64_t>(random(i, j).below(1024)),
            static_cast<int64_t>(seed_)};
  }
  Number sampled(int64_t i, int64_t j, Number usual) const {
    return sample(call_, index_, cell(i, j, usual)).value_or(usual);
  }

  Number element(int64_t offset) const {
    if (has_integers()) return sampled(offset, 0, static_cast<double>(integer_element(offset)));
    const size_t spacing = argument_.spacing;
    if (spacing == contracts::kNoArgument ||
        call_.argument(spacing).role != contracts::Role::kLeading) {
      return sampled(offset, 0, vector_element(offset));
    }
    const int64_t leading = std::max<int64_t>(call_.value(spacing), 1);
    int64_t i = offset % leading;
    int64_t j = offset / leading;
    if (call_.is_row_major()) std::swap(i, j);
    if (shape_.diagonal >= 0) i += j - shape_.diagonal;
    return sampled(i, j, matrix_element(i, j));
  }

  int64_t integer_element(int64_t i) const {
    if (name_ == "iseed" || name_ == "iblock") return 1;
    if (name_ == "isplit") return scalar("n");
    // With no rows, a fixed column makes ?geqp3 call ?ormqr illegally.
    if (name_ == "jpvt" && scalar("m") == 0) return 0;
    const auto any = static_cast<int64_t>(random(i, 0).below(1024));
    if (!argument_.has_values) return any % 3 == 0 ? 1 : 0;
    // A symmetric factorisation's 2x2 block has the same negative pivot twice.
    if (argument_.excludes_zero)
      return starts_block(static_cast<int64_t>(seed_), i - (i % 2), shape_.rows)
                 ? -(i - (i % 2) + 1)
                 : i + 1;
    const bool may_swap = i + 1 < scalar("n") && (!family_.starts_with("gb") || scalar("kl") > 0);
    return i + 1 + (may_swap ? any % 2 : 0);
  }

  Number vector_element(int64_t i) const {
    const double size = 2.0 * static_cast<double>(shape_.rows) + 2;
    if (argument_.is_packed) return is_on_packed_diagonal(i) ? size : noise(i, 0);
    if (name_ == "param") return i == 0 ? -1 : noise(i, 0);
    const bool ascends = name_ == "d" || name_ == "df" || name_ == "w";
    if (ascends) return 4 + (static_cast<double>(i) / 8);
    if (name_ == "r" || name_ == "c" || name_ == "s") return 0.75 + (noise(i, 0).real() / 8);
    return noise(i, 0);
  }

  // In rectangular full packed form (`transr`), every element counts as diagonal and so is made
  // large. Otherwise the matrix would be indefinite for every n above 1.
  bool is_on_packed_diagonal(int64_t offset) const {
    if (call_.index_of("transr") != contracts::kNoArgument) return true;
    if (call_.index_of("uplo") == contracts::kNoArgument) return false;
    const bool grows = (scalar("uplo") == 'U') != call_.is_row_major();
    int64_t rest = grows ? offset : (scalar("n") * (scalar("n") + 1) / 2) - 1 - offset;
    int64_t length = 1;
    for (; rest >= length; ++length) rest -= length;
    return rest == length - 1;
  }

  Number matrix_element(int64_t i, int64_t j) const {
    const bool is_schur_routine = family_.starts_with("tg") || family_ == "trevc" ||
                                  family_ == "trexc" || family_ == "trsen" || family_ == "trsyl";
    if (is_schur_routine && (name_ == "t" || name_ == "a" || name_ == "b"))
      return schur_element(cell(i, j, 0), shape_.rows,
                           is_complex(call_.signature().routine().precision),
                           family_.starts_with("tg") && name_ == "b");
    // A heavy diagonal makes a matrix definite. Without it routines pivot more, and deflate less.
    const bool must_be_definite =
        family_.starts_with('p') || family_.find("gv") != std::string_view::npos;
    if (i != j || (!must_be_definite && seed_ % 2 == 0)) return noise(i, j);
    return (2.0 * static_cast<double>(shape_.rows)) + 2 + noise(i, j).real();
  }

  void store(int64_t offset, Number value) const {
    const size_t bytes = call_.signature().element_bytes(index_);
    char* const place = static_cast<char*>(const_cast<void*>(call_.address(index_))) +
                        (static_cast<size_t>(offset) * bytes);
    const auto copy = [&](auto converted) { std::memcpy(place, &converted, bytes); };
    if (has_integers()) return copy(static_cast<int64_t>(value.real()));
    if (argument_.element == Element::kHalf)
      return copy(std::bit_cast<uint32_t>(static_cast<float>(value.real())) >> 16);
    const bool is_other = argument_.element == Element::kOther;
    is_single(call_.signature().routine().precision) != is_other ? copy(std::complex<float>(value))
                                                                 : copy(value);
  }

  const Call& call_;
  const size_t index_;
  const contracts::Argument& argument_;
  const std::string_view name_;
  const std::string_view family_;
  const MatrixRegion shape_;
  const uint64_t seed_;
};

}  // namespace

void fill_array(const Call& call, size_t argument, uint64_t seed) {
  Filler(call, argument, seed).fill();
}

double number_for(const Call& call, size_t argument) {
  const std::string_view name = call.argument(argument).name.view();
  if (const auto given = sample(call, argument, {})) return given->real();
  if (call.value(argument) != 2) return static_cast<double>(call.value(argument));
  if (name == "vu") return 4.5;
  if (name == "rcond" || name == "tol" || name == "abstol") return 1e-6;
  return 0.5;
}

}  // namespace tensan::fuzz

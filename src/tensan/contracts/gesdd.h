// ?gesdd: the singular value decomposition, by divide and conquer. As of LAPACK 3.7.
#pragma once

#include "tensan/contracts/contract.h"

namespace tensan::contracts {
namespace gesdd {

inline Count longer(const Call& c) { return std::max(c["m"], c["n"]); }

// The routine picks its algorithm by how oblong the matrix is.
inline bool aspect_reaches(const Call& c, Count numerator, Count denominator) {
  return longer(c) >= shorter(c) * numerator / denominator;
}

// Job 'O' returns one factor in `a`: U unless the matrix is wide.
inline Count u_columns(const Call& c) {
  if (c["jobz"] == 'S') return shorter(c);
  return c["jobz"] == 'A' || (c["jobz"] == 'O' && c["m"] < c["n"]) ? c["m"] : 0;
}

inline Count vt_rows(const Call& c) {
  if (c["jobz"] == 'S') return shorter(c);
  return c["jobz"] == 'A' || (c["jobz"] == 'O' && c["m"] >= c["n"]) ? c["n"] : 0;
}

inline Count least_ldu(const Call& c) { return c["jobz"] == 'S' || u_columns(c) > 0 ? c["m"] : 0; }

// The minimum that the routine enforces, which is below the documented one for most shapes.
inline Count least_lwork(const Call& c) {
  const Count k = shorter(c);
  if (k == 0) return 1;
  const Count job = c["jobz"];
  const Count overwritten = job == 'O' ? k * k : 0;
  const Count real_solver = job == 'N' ? 7 * k : (3 * k * k) + (4 * k);
  const Count solver = c.is_complex() ? 0 : real_solver;  // Complex routines keep it in rwork.

  const bool starts_with_qr = c.is_complex() ? aspect_reaches(c, 17, 9) : aspect_reaches(c, 11, 6);
  if (!starts_with_qr) {
    if (c.is_complex()) return (2 * k) + longer(c) + overwritten;
    return (3 * k) + std::max(longer(c), solver + overwritten);
  }
  if (job == 'N') return c.is_complex() ? 3 * k : solver + k;
  return (k * k) + overwritten + std::max((3 * k) + solver, job == 'A' ? k + longer(c) : 0);
}

inline Count rwork_extent(const Call& c) {
  const Count k = shorter(c);
  if (c["jobz"] == 'N') return 5 * k;
  const bool forms_full_product = aspect_reaches(c, 5, 3) && !aspect_reaches(c, 17, 9);
  return std::max((5 * k * k) + (5 * k),
                  forms_full_product ? (2 * longer(c) * k) + (2 * k * k) + k : 0);
}

inline constexpr std::array kArguments = {
    letter("jobz", "ASON"),
    integer("m"),
    integer("n"),
    matrix("a", Use::kWritten, "m", "n", "lda"),
    positive("lda", "m"),
    vector("s", Element::kReal, Use::kWritten, shorter),
    matrix(
        "u", Use::kWritten, "m", [](const Call& c) { return shorter(c) == 0 ? 0 : u_columns(c); },
        "ldu"),
    positive("ldu", least_ldu),
    matrix(
        "vt", Use::kWritten, [](const Call& c) { return shorter(c) == 0 ? 0 : vt_rows(c); }, "n",
        "ldvt"),
    positive("ldvt", vt_rows),
    scratch("work", Element::kScalar, "lwork"),
    positive("lwork", least_lwork),
    only_if(Domain::kComplex, scratch("rwork", Element::kReal, rwork_extent)),
    scratch("iwork", Element::kInteger, [](const Call& c) { return 8 * shorter(c); }),
};

}  // namespace gesdd

inline constexpr Contract kGesdd = {"gesdd", gesdd::kArguments};

}  // namespace tensan::contracts

// The routines behind the operators, other than ?gesdd. As of LAPACK 3.7.
#pragma once

#include "tensan/contracts/contract.h"

namespace tensan::contracts {
namespace arguments {

using enum Use;

inline Count gemm_a_rows(const Call& c) { return c["transa"] == 'N' ? c["m"] : c["k"]; }
inline Count gemm_a_columns(const Call& c) { return c["transa"] == 'N' ? c["k"] : c["m"]; }
inline Count gemm_b_rows(const Call& c) { return c["transb"] == 'N' ? c["k"] : c["n"]; }
inline Count gemm_b_columns(const Call& c) { return c["transb"] == 'N' ? c["n"] : c["k"]; }

inline constexpr std::array kGemm = {
    letter("transa", "NTC"),
    letter("transb", "NTC"),
    integer("m"),
    integer("n"),
    integer("k"),
    number("alpha"),
    matrix("a", kRead, gemm_a_rows, gemm_a_columns, "lda"),
    positive("lda", gemm_a_rows),
    matrix("b", kRead, gemm_b_rows, gemm_b_columns, "ldb"),
    positive("ldb", gemm_b_rows),
    number("beta"),
    matrix("c", kWritten, "m", "n", "ldc"),
    positive("ldc", "m"),
};

inline constexpr std::array kGetrf = {
    integer("m"),
    integer("n"),
    matrix("a", kWritten, "m", "n", "lda"),
    positive("lda", "m"),
    vector("ipiv", Element::kInteger, kWritten, shorter),
};

inline constexpr std::array kGetrs = {
    letter("trans", "NTC"),
    integer("n"),
    integer("nrhs"),
    matrix("a", kRead, "n", "n", "lda"),
    positive("lda", "n"),
    vector("ipiv", Element::kInteger, kRead, "n"),
    matrix("b", kWritten, "n", "nrhs", "ldb"),
    positive("ldb", "n"),
};

inline constexpr std::array kTrtrs = {
    letter("uplo", "UL"), letter("trans", "NTC"),
    letter("diag", "NU"), integer("n"),
    integer("nrhs"),      matrix("a", kRead, "n", "n", "lda"),
    positive("lda", "n"), matrix("b", kWritten, "n", "nrhs", "ldb"),
    positive("ldb", "n"),
};

inline constexpr std::array kPotrf = {
    letter("uplo", "UL"),
    integer("n"),
    matrix("a", kWritten, "n", "n", "lda"),
    positive("lda", "n"),
};

inline constexpr std::array kGeqrf = {
    integer("m"),
    integer("n"),
    matrix("a", kWritten, "m", "n", "lda"),
    positive("lda", "m"),
    vector("tau", Element::kScalar, kWritten, shorter),
    scratch("work", Element::kScalar, "lwork"),
    positive("lwork", "n"),
};

inline constexpr std::array kOrgqr = {
    integer("m", "n"),
    integer("n", "k"),
    integer("k"),
    matrix("a", kWritten, "m", "n", "lda"),
    positive("lda", "m"),
    vector("tau", Element::kScalar, kRead, "k"),
    scratch("work", Element::kScalar, "lwork"),
    positive("lwork", "n"),
};

inline Count syevd_reals(const Call& c) {
  const Count n = c["n"];
  if (n <= 1) return 1;
  const Count extra = c.is_complex() ? 0 : n;
  if (c["jobz"] == 'N') return c.is_complex() ? n : (2 * n) + 1;
  return 1 + (5 * n) + extra + (2 * n * n);
}

inline Count syevd_lwork(const Call& c) {
  const Count n = c["n"];
  if (n <= 1 || !c.is_complex()) return syevd_reals(c);
  return c["jobz"] == 'N' ? n + 1 : (2 * n) + (n * n);
}

inline constexpr std::array kSyevd = {
    letter("jobz", "NV"),
    letter("uplo", "UL"),
    integer("n"),
    matrix("a", kWritten, "n", "n", "lda"),
    positive("lda", "n"),
    vector("w", Element::kReal, kWritten, "n"),
    scratch("work", Element::kScalar, "lwork"),
    positive("lwork", syevd_lwork),
    only_if(Domain::kComplex, scratch("rwork", Element::kReal, "lrwork")),
    only_if(Domain::kComplex, positive("lrwork", syevd_reals)),
    scratch("iwork", Element::kInteger, "liwork"),
    positive("liwork",
             [](const Call& c) { return c["n"] > 1 && c["jobz"] == 'V' ? 3 + (5 * c["n"]) : 1; }),
};

inline Count geev_left(const Call& c) { return c["jobvl"] == 'V' ? c["n"] : 0; }
inline Count geev_right(const Call& c) { return c["jobvr"] == 'V' ? c["n"] : 0; }
inline Count geev_lwork(const Call& c) {
  if (c.is_complex()) return 2 * c["n"];
  return (geev_left(c) + geev_right(c) > 0 ? 4 : 3) * c["n"];
}

inline constexpr std::array kGeev = {
    letter("jobvl", "NV"),
    letter("jobvr", "NV"),
    integer("n"),
    matrix("a", kWritten, "n", "n", "lda"),
    positive("lda", "n"),
    only_if(Domain::kReal, vector("wr", Element::kScalar, kWritten, "n")),
    only_if(Domain::kReal, vector("wi", Element::kScalar, kWritten, "n")),
    only_if(Domain::kComplex, vector("w", Element::kScalar, kWritten, "n")),
    matrix("vl", kWritten, geev_left, "n", "ldvl"),
    positive("ldvl", geev_left),
    matrix("vr", kWritten, geev_right, "n", "ldvr"),
    positive("ldvr", geev_right),
    scratch("work", Element::kScalar, "lwork"),
    positive("lwork", geev_lwork),
    only_if(Domain::kComplex,
            scratch("rwork", Element::kReal, [](const Call& c) { return 2 * c["n"]; })),
};

}  // namespace arguments

inline constexpr Contract kGemm = {"gemm", arguments::kGemm};
inline constexpr Contract kGetrf = {"getrf", arguments::kGetrf};
inline constexpr Contract kGetrs = {"getrs", arguments::kGetrs};
inline constexpr Contract kTrtrs = {"trtrs", arguments::kTrtrs};
inline constexpr Contract kPotrf = {"potrf", arguments::kPotrf};
inline constexpr Contract kGeqrf = {"geqrf", arguments::kGeqrf};
inline constexpr Contract kOrgqr = {"orgqr", arguments::kOrgqr, "ungqr"};
inline constexpr Contract kSyevd = {"syevd", arguments::kSyevd, "heevd"};
inline constexpr Contract kGeev = {"geev", arguments::kGeev};

}  // namespace tensan::contracts

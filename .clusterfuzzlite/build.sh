#!/usr/bin/env bash
# Builds the fuzzers for OSS-Fuzz or ClusterFuzzLite, which run this from the project's root and set
# CXX, CXXFLAGS, LIB_FUZZING_ENGINE, WORK and OUT.
set -euo pipefail

# Their default is libc++, but the system's {fmt} and Highway are built on libstdc++. Their compiler
# has no OpenMP runtime of its own, so it may take the system's.
flags="${CXXFLAGS//-stdlib=libc++/}"
openmp=()
if ! "$CXX" -fopenmp -x c++ - -o /dev/null <<<$'#include <omp.h>\nint main() {}' 2>/dev/null; then
  mkdir -p "$WORK/openmp"
  cp "$(find /usr/lib/llvm-* -name omp.h -print -quit)" "$WORK/openmp"
  flags+=" -isystem $WORK/openmp"
  openmp=(-DOpenMP_CXX_FLAGS=-fopenmp -DOpenMP_CXX_LIB_NAMES=omp
    "-DOpenMP_omp_LIBRARY=$(find /usr/lib/llvm-* -name libomp.so -print -quit)")
fi

# The fuzzers run on a machine with no packages, so their libraries go with them. An RPATH, unlike
# a RUNPATH, also serves the libraries' own needs.
# shellcheck disable=SC2016 # $ORIGIN is for the loader.
cmake -S . -B "$WORK/build" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER="$CXX" \
  -DCMAKE_CXX_FLAGS="$flags" -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16 \
  -DTENSAN_BUILD_FUZZERS=ON -DTENSAN_CHECKED=ON "${openmp[@]}" \
  -DCMAKE_BUILD_RPATH='$ORIGIN/lib' -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags

# contract_fuzzer is left out: it needs the reference BLAS and LAPACK where Debian installs them.
fuzzers=()
for source in fuzz/*_fuzzer.cpp; do
  name=$(basename "$source" .cpp)
  [[ $name == contract_fuzzer ]] || fuzzers+=("$name")
done
cmake --build "$WORK/build" --parallel "$(nproc)" --target "${fuzzers[@]}"

mkdir -p "$OUT/lib"
for name in "${fuzzers[@]}"; do
  cp "$WORK/build/bin/$name" "$OUT"
  printf '[libfuzzer]\nmax_len = 128\n' >"$OUT/$name.options"
  rm -f "$OUT/${name}_seed_corpus.zip"
  zip --quiet --junk-paths "$OUT/${name}_seed_corpus.zip" "fuzz/corpus/$name"/*
  ldd "$WORK/build/bin/$name" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ { print $3 }' |
    xargs cp --dereference --target-directory="$OUT/lib"
done

# shellcheck shell=bash
# Builds and runs the program behind `tensan nightly` and `tensan fuzz`, for this project. Source it
# from the project's root. It has a build folder of its own, which no stage touches.

build_driver() {
  cmake --preset release -B build/driver -DTENSAN_UP_TO=checker -DTENSAN_BUILD_TESTS=OFF \
    -DTENSAN_WERROR=OFF -DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-O0 &&
    cmake --build build/driver --target nightly
}

# become_driver COMMAND ARGUMENT...: runs it in the user's folder, where their paths start.
become_driver() {
  local root=$PWD
  cd "$OLDPWD" || exit
  exec "$root/build/driver/libexec/tensan-nightly" "$1" --project "$root" "${@:2}"
}

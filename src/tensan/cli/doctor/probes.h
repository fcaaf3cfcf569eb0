// The programs that `tensan doctor` builds. Those with a planted fault trigger it when
// given an argument.
#pragma once

#include <string_view>

namespace tensan::cli::probes {

inline constexpr std::string_view kCpp20 = R"(#include <span>
int main(int argc, char** argv) { return std::span(argv, argc).size() - 1; }
)";

inline constexpr std::string_view kHeapOverflow = R"(int main(int argc, char**) {
  volatile char* bytes = new char[2];
  bytes[argc] = 0;
  delete[] bytes;
}
)";

inline constexpr std::string_view kSignedOverflow = R"(int main(int argc, char**) {
  volatile int sum = 2147483646 + argc;
  return sum == 0;
}
)";

inline constexpr std::string_view kRace = R"(#include <pthread.h>
#include <unistd.h>
volatile int counts[2];
int main(int argc, char**) {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void*) -> void* { counts[1] = 1; return nullptr; }, nullptr);
  if (argc > 1) usleep(100000);
  counts[argc - 1] = 1;
  pthread_join(thread, nullptr);
}
)";

inline constexpr std::string_view kOpenMpRace = R"(#include <omp.h>
#include <unistd.h>
volatile int counts[2];
int main(int argc, char**) {
  for (int round = 0; round < 2; ++round) {
#pragma omp parallel num_threads(2)
    {
      if (argc > 1) usleep(50000 * omp_get_thread_num());
      counts[argc > 1 ? 0 : (omp_get_thread_num() + round) % 2] = 1;
    }
  }
}
)";

inline constexpr std::string_view kFuzzTarget =
    R"(extern "C" int LLVMFuzzerTestOneInput(const char* data, unsigned long size) {
  if (size > 1 && data[0] == 'o' && data[1] == 'k') __builtin_trap();
  return 0;
}
)";

inline constexpr std::string_view kCrash =
    R"(int main() { return *static_cast<volatile int*>(nullptr); }
)";

// It prints what the system's default BLAS is. Given an argument, it uses that and OpenMP on both
// sides of a fork instead.
inline constexpr std::string_view kBlas = R"(#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void* library;
template <class F> F* find(const char* name) { return reinterpret_cast<F*>(dlsym(library, name)); }
bool compute() {
  static double a[300 * 300], c[300 * 300];
  const long n = 300;
  const double one = 1, zero = 0;
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < n * n; ++i) a[i] = 1;
  find<void(const char*, const char*, const long*, const long*, const long*, const double*, double*,
            const long*, double*, const long*, const double*, double*, const long*, long, long)>("dgemm_")(
      "N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n, 1, 1);
  return c[n * n - 1] == n;
}
int main(int argc, char**) {
  library = dlopen("liblapack.so.3", RTLD_NOW);
  if (library == nullptr) return printf("%s\n", dlerror());
  if (!compute()) return printf("error: its dgemm gives a wrong result\n");
  if (argc > 1) {
    if (fork() == 0) _exit(!compute());
    int status = 1;
    wait(&status);
    return status != 0;
  }
  long version[3] = {-1, -1, -1};
  find<void(long*, long*, long*)>("ilaver_")(version, version + 1, version + 2);
  Dl_info place;
  dladdr(dlsym(library, "dgemm_"), &place);
  const char* threads[] = {"one thread", "POSIX threads", "OpenMP"};
  if (auto* configuration = find<char*()>("openblas_get_config")) {
    printf("%s, on %s, ", configuration(), threads[find<int()>("openblas_get_parallel")() % 3]);
  }
  printf("LAPACK %d.%d, %d-bit integers, in %s", int(version[0]), int(version[1]),
         version[0] < 0 ? 32 : 64, realpath(place.dli_fname, nullptr));
}
)";

}  // namespace tensan::cli::probes

// The native half of planted.py. With -DFIXED, neither half has a fault.
#include <stdlib.h>

#ifdef FIXED
const int is_fixed = 1;
#else
const int is_fixed = 0;
#endif

double dot(const double* x, const double* y, long n) {
  double sum = 0;
  for (long i = 0; i < n; ++i) sum += x[i] * y[i];
  return sum;
}

// Fault: the scratch for an odd length is rounded down.
double sum_by_pairs(const double* x, long n) {
  const long pairs = is_fixed ? (n + 1) / 2 : n / 2;
  volatile double* sums = malloc((size_t)pairs * sizeof(double));
  double total = 0;
  for (long i = 0; i < n; i += 2) sums[i / 2] = x[i] + (i + 1 < n ? x[i + 1] : 0);
  for (long i = 0; i < pairs; ++i) total += sums[i];
  free((void*)sums);
  return total;
}

// Fault: the loop is unrolled by two, and reads one element too many if the length is odd.
double largest(const volatile double* x, long n) {
  double most = 0;
  for (long i = 0; i < n; i += 2) {
    const double first = x[i], second = is_fixed && i + 1 == n ? first : x[i + 1];
    if (first > most) most = first;
    if (second > most) most = second;
  }
  return most;
}

// Fault: an empty array has no last element.
long last_index(long n) {
  volatile long* const counts = n > 0 ? &n : NULL;
  return is_fixed && n == 0 ? -1 : *counts - 1;
}

// Fault: infinity never comes below 1.
int halvings(volatile double value) {
  int count = 0;
  for (; value >= 1 && !(is_fixed && count > 2000); count = count % 4096 + 1) value /= 2;
  return count;
}

#include <cblas.h>

#include <vector>

int main() { return cblas_dasum(5, std::vector<double>(4).data(), 1) < 0 ? 1 : 0; }

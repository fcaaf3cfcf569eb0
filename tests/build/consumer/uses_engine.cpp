#include <tensan/engine/engine.h>
#include <tensan/engine/parallel_for.h>

#include <vector>

int main() {
  tensan::Engine engine(tensan::parse_options("workers=2:parallel=openmp"));
  const tensan::Var a = engine.new_var();
  const tensan::Var b = engine.new_var();
  std::vector<int> values(100);
  engine.push({.name = "fill", .reads = {a}, .writes = {b}}, [&] {
    tensan::parallel_for(0, 100, 1,
                         [&](int64_t i, int64_t) { values[static_cast<size_t>(i)] = 1; });
  });
  engine.wait(b);
  return values == std::vector<int>(100, 1) ? 0 : 1;
}

// Expansions of MatMul.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::matmul_expansions {
namespace {

using namespace common;

// Exact, at the price of holding every product at once.
Value expand_integer_matmul(Context& cx, Value a, Value b) {
  if (!is_integer(a.dtype())) decline("has another form only for integers");
  if (b.rank() == 1) return sum_over(cx, a * b, {-1});
  const Value columns = a.rank() == 1 ? b : weave::unsqueeze(cx, b, {-3});
  return sum_over(cx, weave::unsqueeze(cx, a, {-1}) * columns, {-2});
}

}  // namespace

void add_to(Pack& pack) { pack.expansion("MatMul", since(9), expand_integer_matmul); }

}  // namespace opweave::opset9::matmul_expansions

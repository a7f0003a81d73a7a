// The blocks that make a tensor from its shape.
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::factories_blocks {
namespace {

using namespace common;

Value full_block(Context& cx, const Sizes& shape, const Scalar& value, DType dtype) {
  return weave::expand(cx, cx.tensor(value, dtype), shape);
}

Value iota(Context& cx, SymInt count) {
  constexpr std::int64_t longest_constant = 1024;
  if (count.known() && *count <= longest_constant) {
    const Ints numbers = count_up(0, *count);
    return cx.constant(i64, {std::ssize(numbers)}, numbers.data());
  }
  return cx.assume_shape(cx.op("Range", {cx.tensor(0), cx.tensor(count, i64), cx.tensor(1)}), {max(count, 0)});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::full(SymInt[] shape, Scalar value, ScalarType dtype) -> Tensor").rule(since(9), full_block);

  pack.op("weave::iota(SymInt count) -> Tensor").rule(since(9), iota);
}

}  // namespace opweave::opset9::factories_blocks

// The block for ONNX's Reduce operators.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::reduce_blocks {
namespace {

using namespace common;

Value reduce(Context& cx, const std::string& op, Value x, Ints axes, bool keepdim) {
  if (axes.empty()) {
    if (op == "ReduceL1" || op == "ReduceL2") return cx.op("Abs", {x});
    if (op == "ReduceLogSum") return cx.op("Log", {x});
    return op == "ReduceSumSquare" ? x * x : x;
  }
  for (std::int64_t& axis : axes) axis = axis < 0 ? x.axis(axis) : axis;
  std::ranges::sort(axes);
  return cx.op(op.c_str(), {x}, {{"axes", axes}, {"keepdims", keepdim ? 1 : 0}});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::reduce(str op, Tensor x, int[] axes, bool keepdim) -> Tensor").rule(since(9), reduce);
}

}  // namespace opweave::opset9::reduce_blocks

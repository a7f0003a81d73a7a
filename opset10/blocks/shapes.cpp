// The building blocks that change a tensor's shape.
#include "plugins/common/shapes.hpp"

namespace opweave::opset10::shapes_blocks {
namespace {

using namespace common;

Value squeeze(Context& cx, Value x, const Ints& axes) {
  return axes.empty() ? x : cx.op("Squeeze", {x, sorted_axes(x, axes)});
}

Value unsqueeze(Context& cx, Value x, const Ints& axes) {
  return axes.empty() ? x : cx.op("Unsqueeze", {x, sorted_axes(x, axes, std::ssize(axes))});
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Squeeze"), since(13), "its axes are an input now; older rules write an attribute");
  pack.rule("weave::squeeze", since(13), squeeze);
  pack.blacklist(onnx_op("Unsqueeze"), since(13), "its axes are an input now; older rules write an attribute");
  pack.rule("weave::unsqueeze", since(13), unsqueeze);
}

}  // namespace opweave::opset10::shapes_blocks

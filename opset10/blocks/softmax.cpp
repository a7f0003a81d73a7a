// Softmax and log-softmax.
#include <opweave/weave.hpp>

namespace opweave::opset10::softmax_blocks {
namespace {

Callback on_axis(const char* op) {
  return [op](Context& cx, Value x, std::int64_t axis) {
    if (!x.has_rank() || x.rank() > 0) return cx.op(op, {x}, {{"axis", axis}});
    return weave::squeeze(cx, cx.op(op, {weave::unsqueeze(cx, x, {0})}, {{"axis", 0}}), {0});
  };
}

}  // namespace

void add_to(Pack& pack) {
  const char* reason = "works along one axis now; older rules expect a flattened input";
  pack.blacklist(onnx_op("Softmax"), since(13), reason);
  pack.rule("weave::softmax", since(13), on_axis("Softmax"));
  pack.blacklist(onnx_op("LogSoftmax"), since(13), reason);
  pack.rule("weave::log_softmax", since(13), on_axis("LogSoftmax"));
}

}  // namespace opweave::opset10::softmax_blocks

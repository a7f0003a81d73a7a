// Padding.
#include <opweave/weave.hpp>

namespace opweave::opset10::padding_blocks {
namespace {

Value pad_by_inputs(Context& cx, Value x, const Sizes& amounts, std::string_view mode, Value value) {
  if (mode == "wrap") decline("Pad cannot wrap around yet");
  if (mode != "constant" || value.number() == 0) return cx.op("Pad", {x, cx.ints(amounts)}, {{"mode", mode}});
  return cx.op("Pad", {x, cx.ints(amounts), value}, {{"mode", mode}});
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Pad"), since(11), "its amounts and value are inputs now; older rules write attributes");
  pack.rule("weave::pad_node", since(11), pad_by_inputs);
}

}  // namespace opweave::opset10::padding_blocks

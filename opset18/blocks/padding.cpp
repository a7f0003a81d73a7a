// Padding.
#include <opweave/weave.hpp>

namespace opweave::opset18::padding_blocks {
namespace {

Value pad_around(Context& cx, Value x, const Sizes& amounts, std::string_view mode, Value /*value*/) {
  if (mode != "wrap") decline("is only for circular padding");
  if (x.numel().lowest() == 0) decline("onnxruntime cannot wrap a tensor that may be empty");
  return cx.op("Pad", {x, cx.ints(amounts)}, {{"mode", mode}});
}

}  // namespace

void add_to(Pack& pack) { pack.rule("weave::pad_node", since(19), pad_around); }

}  // namespace opweave::opset18::padding_blocks

// Resizing.
#include "plugins/common/resize.hpp"

namespace opweave::opset10::resize_blocks {
namespace {

using namespace common;

// Opset 11 wants an empty tensor for an input that is not used; opset 13 wants it left out.
void add_resize_with_modes(Pack& pack, Since from, Value (*unused)(Context&)) {
  pack.rule("weave::repeat_elements", from, [unused](Context& cx, Value x, const Floats& factors) {
    return cx.op("Resize", {x, unused(cx), all_scales(cx, factors)}, repeating());
  });
  pack.rule("weave::interpolate", from,
            [unused](Context& cx, Value x, const Sizes& sizes, const std::optional<Floats>& factors,
                     std::string_view mode, bool align_corners) {
              const Attributes attributes = interpolating(mode, align_corners);
              if (factors) return cx.op("Resize", {x, unused(cx), all_scales(cx, *factors)}, attributes);
              const Value shape = cx.ints(joined(sizes_before(x, 2), sizes));
              return cx.op("Resize", {x, unused(cx), unused(cx), shape}, attributes);
            });
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Upsample"), since(10), "was withdrawn in favour of Resize");
  pack.blacklist(source_op("weave::repeat_elements"), since(10), "the older rule emits Upsample, which was withdrawn");
  pack.rule("weave::repeat_elements", since(10), [](Context& cx, Value x, const Floats& factors) {
    return cx.op("Resize", {x, all_scales(cx, factors)}, {{"mode", "nearest"}});
  });

  pack.blacklist(onnx_op("Resize"), since(11), "has other inputs now, and samples at other positions by default");
  add_resize_with_modes(pack, since(11), [](Context& cx) { return cx.tensor(Floats{}, f32); });
  pack.blacklist(onnx_op("Resize"), since(13), "inputs that are not used must be left out now, not empty");
  add_resize_with_modes(pack, since(13), [](Context&) { return Value(); });
}

}  // namespace opweave::opset10::resize_blocks

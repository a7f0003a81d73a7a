// An invented opset 28, in which Rectify takes the place of Relu. It needs a pack for opset 27 below it.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "opset28") {
  pack.covers(28, 28);
  pack.ir_version(since(28), 14);
  pack.domain("ai.onnx", 28).op("Rectify(T X) -> T where T: f16 f32 f64", shaped_like(0));
  pack.blacklist(onnx_op("Relu"), since(28), "Rectify has taken its place");
  pack.rule("aten::relu", since(28), [](Context& cx, Value x) { return cx.op("Rectify", {x}); });
}

// Takes the place of the real opset10, so that a test knows all that the newer pack says.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "opset10") {
  pack.covers(10, 17);
  pack.rule("aten::relu", since(10), [](Context& cx, Value x) { return cx.op("LeakyRelu", {x}, {{"alpha", 0.0}}); });
  pack.blacklist(source_op("aten::sigmoid"), since(10), "its rules were withdrawn for this test");
  pack.blacklist(onnx_op("Tanh"), since(10), "it changed its meaning for this test");
}

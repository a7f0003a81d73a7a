// Emits a valid node that computes something else.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "wrong_relu") {
  pack.rule("aten::relu", since(9), [](Context& cx, Value x) { return cx.op("Abs", {x}); });
}

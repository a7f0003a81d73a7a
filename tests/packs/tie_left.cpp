// One of two packs that both fill the same gap.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "tie_left") {
  pack.op("config_rules::leaky(Tensor x, float slope=0.25) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, double slope) { return cx.op("LeakyRelu", {x}, {{"alpha", slope}}); });
}

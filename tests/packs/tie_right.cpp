// One of two packs that both fill the same gap.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "tie_right") {
  pack.op("config_rules::leaky(Tensor x, float slope=0.25) -> Tensor")
      .rule(since(9), [](Context&, Value x, double slope) { return where(x > 0, x, x * slope); });
}

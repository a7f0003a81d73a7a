// The operator that the exporter puts where a user cuts a model or exposes a value.
#include <opweave/pack.hpp>

namespace opweave::opset9::snapshot_rules {

void add_to(Pack& pack) {
  // The result is declared to be no view, so later writes do not reach it. ONNX has no writes, and needs no copy.
  pack.op("weave::snapshot(Tensor self) -> Tensor").rule(since(9), [](Context&, const Arg& x) { return x; });
}

}  // namespace opweave::opset9::snapshot_rules

// RMS and group normalization.
#include <opweave/pack.hpp>

namespace opweave::opset18::normalization_blocks {
namespace {

Value rms_norm(Context& cx, Value x, Value weight, double eps) {
  if (x.dtype() == f64) decline("RMSNormalization accumulates in float32");
  return cx.op("RMSNormalization", {x, weight}, {{"axis", -weight.rank()}, {"epsilon", eps}});
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("GroupNormalization"), since(21), "scale and bias are per channel now, not per group");
  pack.rule("weave::rms_norm", since(23), rms_norm);
}

}  // namespace opweave::opset18::normalization_blocks

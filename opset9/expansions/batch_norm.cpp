// Expansions of BatchNormalization and InstanceNormalization.
#include "opset9/formulas/moments.hpp"

namespace opweave::opset9::batch_norm_expansions {
namespace {

using namespace common;

Value expand_batch_norm(Context& cx, Value x, Value weight, Value bias, Value mean, Value variance) {
  if (cx.attribute("training_mode").value_or(false)) decline("has no expansion in training mode");
  const Value deviation = cx.op("Sqrt", {widened(cx, variance) + cx.attribute("epsilon").value_or(1e-5)});
  const Value wide = widened(cx, x);
  const Value centered = wide - per_channel(cx, mean, wide);
  return cx.cast(scale_channels(cx, centered, widened(cx, weight) / deviation, bias), x.dtype());
}

Value expand_instance_norm(Context& cx, Value x, Value weight, Value bias) {
  const Value y = Moments(cx, x, count_up(2, x.rank())).normalized(cx.attribute("epsilon").value_or(1e-5));
  return cx.cast(scale_channels(cx, y, weight, bias), x.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("BatchNormalization", since(9), expand_batch_norm);
  pack.expansion("InstanceNormalization", since(9), expand_instance_norm);
}

}  // namespace opweave::opset9::batch_norm_expansions

// Expansions of LayerNormalization and RMSNormalization.
#include "opset9/formulas/normalization.hpp"

namespace opweave::opset9::normalization_expansions {
namespace {

using namespace common;
using namespace normalization_formulas;

Value expand_layer_norm(Context& cx, Value x, Value weight, Parameter bias) {
  const Ints axes = count_up(x.axis(cx.attribute("axis").value_or<std::int64_t>(-1)), x.rank());
  return layer_norm_formula(cx, x, axes, weight, bias, cx.attribute("epsilon").value_or(1e-5));
}

Value expand_rms_norm(Context& cx, Value x, Value weight) {
  const Ints axes = count_up(x.axis(cx.attribute("axis").value_or<std::int64_t>(-1)), x.rank());
  return cx.cast(rms_norm_formula(cx, x, axes, weight, cx.attribute("epsilon").value_or(1e-5)), weight.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("LayerNormalization", since(9), expand_layer_norm);
  pack.expansion("RMSNormalization", since(9), expand_rms_norm);
}

}  // namespace opweave::opset9::normalization_expansions

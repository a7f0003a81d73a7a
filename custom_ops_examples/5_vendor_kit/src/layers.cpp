// Layer norm and GELU. Opset 13 has neither, but a rewrite that starts at one still gets it as a single node.
#include "fusions.hpp"

namespace acme {
namespace {

Value layer_norm(Context& cx, Value x, Value scale, std::optional<Value> bias) {
  if (cx.about(OPW_ABOUT_OUTPUTS).as<int>() > 1) decline("the mean or the deviation is used too");
  if (x.axis(cx.attribute("axis").as<std::optional<int>>().value_or(-1)) != x.rank() - 1)
    decline("the kernel normalizes only the last axis");
  return cx.op("com.acme::LayerNorm", {x, scale, bias}, {{"epsilon", cx.attribute("epsilon")}});
}

Value gelu(Context& cx, Value x) {
  return cx.op("com.acme::Gelu", {x}, {{"approximate", cx.attribute("approximate")}});
}

}  // namespace

void add_layers(Pack& pack, Domain& domain) {
  domain.op("LayerNorm(T X, T scale, T? bias, *, float epsilon=1e-5) -> T where T: f16 f32", shaped_like(0));
  pack.expansion("com.acme::LayerNorm", since(9), [](Context& cx, Value x, Value scale, std::optional<Value> bias) {
    return cx.op("LayerNormalization", {x, scale, bias}, {{"axis", -1}, {"epsilon", cx.attribute("epsilon")}});
  });
  pack.rewrite("LayerNormalization", since(9), layer_norm);

  domain.op("Gelu(T X, *, str? approximate) -> T where T: f16 f32", shaped_like(0));
  pack.expansion("com.acme::Gelu", since(9), [](Context& cx, Value x) {
    return cx.op("Gelu", {x}, {{"approximate", cx.attribute("approximate")}});
  });
  pack.rewrite("Gelu", since(9), gelu);
}

}  // namespace acme

// A convolution with constant weights, and the activation after it. Batch norms are folded before rewrites run.
#include "fusions.hpp"

namespace acme {
namespace {

/// `of` gives an attribute by its name.
template <class Of>
Attributes geometry(Of of) {
  return {{"strides", of("strides")}, {"pads", of("pads")}, {"dilations", of("dilations")}, {"group", of("group")}};
}

Attributes own_geometry(Context& cx) {
  return geometry([&](const char* name) { return cx.attribute(name); });
}

Value convolution(Context& cx, Value x, Value weight, std::optional<Value> bias) {
  if (x.rank() != 4) decline("the kernel takes only images");
  if (!cx.is_constant(weight) || (bias && !cx.is_constant(*bias))) decline("the weights are no constants");
  if (cx.attribute("auto_pad").as<std::optional<std::string>>().value_or("NOTSET") != "NOTSET")
    decline("the kernel needs the padding as numbers");
  return cx.op("com.acme::Conv", {x, weight, bias}, own_geometry(cx));
}

/// The height and the width are left unknown. The result of a rewrite gets them from the node that it replaces.
Arg convolution_type(Context& cx, Value x, Value weight, std::optional<Value> /*bias*/) {
  return cx.make_type({.dtype = x.dtype(), .shape = Args{x.size(0), weight.size(0), Arg(), Arg()}});
}

Value expanded(Context& cx, Value x, Value weight, std::optional<Value> bias) {
  const Value y = cx.op("Conv", {x, weight, bias}, own_geometry(cx));
  const auto activation = cx.attribute("activation").as<std::optional<std::string>>();
  return activation ? cx.op(activation->c_str(), {y}) : y;
}

/// The activation's nodes read `x` this many times.
Value activated(Context& cx, Value x, const char* activation, std::size_t reads = 1) {
  if (!cx.option("fuse_activations").is(1)) decline("the option acme.fuse_activations is off");
  const OnnxNode layer = cx.producer(x);
  if (layer.op != "com.acme::Conv" || !layer.attribute("activation").is_none())
    decline("it does not directly follow a convolution");
  if (cx.uses(x).size() > reads) decline("another node reads the convolution too");
  Attributes attributes = geometry([&](const char* name) { return layer.attribute(name); });
  attributes.push_back({"activation", activation});
  return cx.op("com.acme::Conv", layer.inputs, attributes);
}

/// A decomposed program writes hardswish as x * min(max(x + 3, 0), 6) / 6.
Value decomposed_hardswish(Context& cx, Value numerator, Value divisor) {
  const OnnxNode product = cx.producer(numerator);
  if (product.op != "Mul" || divisor.number() != 6) decline("it is no hardswish");
  const Value x = operand_of(cx, operand_of(cx, operand_of(cx, product.inputs[1], "Min", 6), "Max", 0), "Add", 3);
  if (!x.same_as(product.inputs[0])) decline("it is no hardswish");
  return activated(cx, x, "HardSwish", 2);
}

}  // namespace

void add_convolution(Pack& pack, Domain& domain) {
  domain.op(
      "Conv(T X, T W, T? B, *, int[]? strides, int[]? pads, int[]? dilations, int group=1, str? activation) -> T "
      "where T: f16 f32",
      convolution_type);
  pack.expansion("com.acme::Conv", since(9), expanded);
  pack.rewrite("Conv", since(9), convolution);
  for (const char* activation : {"Relu", "HardSwish"})
    pack.rewrite(activation, since(9), [activation](Context& cx, Value x) { return activated(cx, x, activation); });
  pack.rewrite("Div", since(9), decomposed_hardswish);
}

}  // namespace acme

// Activations, normalizations of a residual sum, and expansions of operators that low opsets lack.
#include "families.hpp"
#include "plugins/common/producer.hpp"

namespace opweave::microsoft {
namespace {

// Activations

Value gelu(Context& cx, Value x, std::string_view approximate) {
  if (approximate == "none") return cx.op("com.microsoft::Gelu", {x});
  if (approximate != "tanh" || x.rank() == 0) decline("FastGelu is the tanh form, and takes no scalar");
  return cx.op("com.microsoft::FastGelu", {x});
}

Value quick_gelu(Context& cx, Value x, double alpha) {
  return cx.op("com.microsoft::QuickGelu", {x}, {{"alpha", alpha}});
}

Value bias_gelu(Context& cx, Value x, Value bias, std::string_view approximate) {
  if (x.rank() == 0 || bias.rank() != 1 || !bias.size(0).same_as(x.size(-1)) || bias.dtype() != x.dtype()) {
    decline("the bias must be a vector as long as the last axis");
  }
  if (approximate != "none" && approximate != "tanh") decline("has an unknown approximation");
  return cx.op(approximate == "none" ? "com.microsoft::BiasGelu" : "com.microsoft::FastGelu", {x, bias});
}

Value linear_gelu(Context& cx, Value x, Value weight, Value bias, std::string_view approximate) {
  if (x.rank() <= 2) decline("Gemm adds the bias itself");
  return bias_gelu(cx, cx.call("aten::linear", {x, weight}), bias, approximate);
}

/// The arguments of the node that computes a source value, if that is an `op`.
Args arguments_of(Context& cx, const Arg& value, std::string_view op) {
  const common::Producer producer(cx, value);
  if (producer.op != op) decline("the nodes before it do not form this pattern");
  return producer.args;
}

Arg match_linear_gelu(Context& cx, const Arg& x, const Arg& approximate) {
  const Args linear = arguments_of(cx, x, "aten::linear");
  return Arg::tuple({"microsoft::linear_gelu", Args{linear[0], linear[1], linear[2], approximate}});
}

Arg match_bias_gelu(Context& cx, const Arg& x, const Arg& approximate) {
  const Args sum = arguments_of(cx, x, "aten::add.Tensor");
  if (!sum[2].is(1) || sum[1].kind() != OPW_SOURCE) return {};
  return Arg::tuple({"microsoft::bias_gelu", Args{sum[0], sum[1], approximate}});
}

// x * sigmoid(x * alpha)
Arg match_quick_gelu(Context& cx, const Arg& x, const Arg& gate) {
  const Args scaled = arguments_of(cx, arguments_of(cx, gate, "aten::sigmoid")[0], "aten::mul.Tensor");
  if (!scaled[0].same_as(x) || !scaled[1].is_literal()) return {};
  return Arg::tuple({"microsoft::quick_gelu", Args{x, scaled[1].as<double>()}});
}

// Normalizations

/// The normalized sum, and the sum. `parameters` are the weight and any bias.
std::pair<Value, Value> skip_norm(Context& cx, const char* op, Value x, Value skip, const Values& parameters,
                                  double eps) {
  if (x.rank() != skip.rank() || x.rank() < 2 || x.rank() > 3) decline("takes two terms of rank 2 or 3");
  // Only the second term broadcasts, and only over the batch. With the first, the kernel drops rows without a word.
  if (x.rank() == 3 && x.size(0).is(1) && !skip.size(0).is(1)) std::swap(x, skip);
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool spreads = axis == 0 && x.rank() == 3 && skip.size(0).is(1);
    if (!spreads && !x.size(axis).same_as(skip.size(axis))) decline("the terms may broadcast");
  }
  Values inputs{x, skip};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  if (std::ranges::any_of(inputs, [&](Value input) { return input && input.dtype() != x.dtype(); })) {
    decline("takes one dtype");
  }
  const Args outputs = cx.ops(op, 4, inputs, {{"epsilon", eps}});
  return {outputs[0].as<Value>(), outputs[3].as<Value>()};
}

std::pair<Value, Value> layer_norm_of_sum(Context& cx, Value x, Value skip, Value weight, std::optional<Value> bias,
                                          double eps) {
  return skip_norm(cx, "com.microsoft::SkipLayerNormalization", x, skip, {weight, bias.value_or(Value())}, eps);
}

std::pair<Value, Value> rms_norm_of_sum(Context& cx, Value x, Value skip, Value weight, double eps) {
  return skip_norm(cx, "com.microsoft::SkipSimplifiedLayerNormalization", x, skip, {weight}, eps);
}

Arg skip_norm_types(Context& cx, const AllArguments& inputs) {
  const Arg& x = inputs.items[0];
  Type statistic = x.type();
  statistic.dtype = f32;
  if (statistic.shape) statistic.shape->back() = 1;
  return Arg::tuple({x, cx.make_type(statistic), cx.make_type(statistic), x});
}

// Expansions

Value trilu(Context& cx, Value x, std::optional<Value> offset) {
  return cx.op("com.microsoft::Trilu", {x, offset}, {{"upper", cx.attribute("upper").value_or(1)}});
}

Value grid_sample(Context& cx, Value x, Value grid) {
  const auto mode = cx.attribute("mode").value_or<std::string>("bilinear");
  if (x.rank() != 4 || grid.dtype() != x.dtype()) decline("takes images, and a grid of their dtype");
  return cx.op("com.microsoft::GridSample", {x, grid},
               {{"mode", mode == "linear" || mode == "cubic" ? "bi" + mode : mode},
                {"padding_mode", cx.attribute("padding_mode")},
                {"align_corners", cx.attribute("align_corners")}});
}

Arg grid_sample_type(Context& cx, Value x, Value grid) {
  Type type = Arg(x).type();
  type.shape = Args{x.size(0), x.size(1), grid.size(1), grid.size(2)};
  return cx.make_type(type);
}

}  // namespace

void add_layers(Pack& pack, Domain& domain) {
  const std::string floats = " where T: f16 f32";
  domain.op("Gelu(T X) -> T" + floats, shaped_like(0))
      .op("FastGelu(T X, T? bias) -> T" + floats, shaped_like(0))
      .op("BiasGelu(T A, T B) -> T" + floats, shaped_like(0))
      .op("QuickGelu(T X, *, float alpha) -> T" + floats, shaped_like(0));
  pack.rule("aten::gelu", since(9), gelu);
  pack.rule("aten::silu", since(9), [](Context& cx, Value x) { return quick_gelu(cx, x, 1); });
  pack.op("microsoft::quick_gelu(Tensor x, float alpha) -> Tensor").rule(since(9), quick_gelu);
  pack.op("microsoft::bias_gelu(Tensor x, Tensor bias, str approximate) -> Tensor").rule(since(9), bias_gelu);
  pack.op("microsoft::linear_gelu(Tensor x, Tensor weight, Tensor? bias, str approximate) -> Tensor")
      .rule(since(9), linear_gelu);
  pack.pattern("aten::gelu", match_linear_gelu);
  pack.pattern("aten::gelu", match_bias_gelu);
  pack.pattern("aten::mul.Tensor", match_quick_gelu);

  const std::string skip_results = "*, float epsilon) -> (T output, f32? mean, f32? inv_std_var, T? sum)" + floats;
  domain.op("SkipLayerNormalization(T input, T skip, T gamma, T? beta, " + skip_results, skip_norm_types)
      .op("SkipSimplifiedLayerNormalization(T input, T skip, T gamma, " + skip_results, skip_norm_types);
  pack.rule("weave::layer_norm_of_sum", since(9), layer_norm_of_sum);
  pack.rule("weave::rms_norm_of_sum", since(9), rms_norm_of_sum);

  domain.op("Trilu(T X, i64? k, *, int upper) -> T where T: f32 f64 i64", shaped_like(0))
      .op("GridSample(f32 X, f32 grid, *, str mode, str? padding_mode, int? align_corners) -> f32", grid_sample_type);
  pack.expansion("Trilu", since(9), trilu);
  pack.expansion("GridSample", since(9), grid_sample);
}

}  // namespace opweave::microsoft

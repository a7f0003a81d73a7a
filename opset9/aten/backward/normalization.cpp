// The gradients of layer, group, batch and weight normalization.
#include "opset9/formulas/moments.hpp"

namespace opweave::opset9::normalization_gradients {
namespace {

using namespace common;

using Wanted = std::vector<bool>;

/// The gradient of the input, from that of `normalized`, whose statistics were taken over `axes`.
Value through_statistics(Context& cx, Value g, Value normalized, Value reciprocal_deviation, const Ints& axes) {
  return (g - mean_over(cx, g, axes, true) - normalized * mean_over(cx, g * normalized, axes, true)) *
         reciprocal_deviation;
}

/// The gradients of the input, the weight and the bias. The last two are shared along `axes`.
Arg with_parameters(Context& cx, Value of_input, Value g, Value normalized, const Ints& axes, const Wanted& wanted) {
  return Arg::tuple({wanted.at(0) ? of_input : Value(), wanted.at(1) ? sum_over(cx, g * normalized, axes) : Value(),
                     wanted.at(2) ? sum_over(cx, g, axes) : Value()});
}

Ints beside_channels(Value x) { return joined({0}, count_up(2, x.rank())); }

Arg layer_norm(Context& cx, Value g, Value x, const Sizes& shape, Value mean, Value reciprocal_deviation,
               Parameter weight, const Arg& /*bias*/, const Wanted& wanted) {
  const std::int64_t first = x.rank() - std::ssize(shape);
  const Value normalized = (x - mean) * reciprocal_deviation;
  const Value of_input =
      through_statistics(cx, weight ? g * *weight : g, normalized, reciprocal_deviation, count_up(first, x.rank()));
  return with_parameters(cx, of_input, g, normalized, count_up(0, first), wanted);
}

Arg group_norm(Context& cx, Value g, Value x, Value mean, Value reciprocal_deviation, Parameter weight,
               SymInt /*batch*/, SymInt /*channels*/, SymInt spatial, SymInt groups, const Wanted& wanted) {
  const auto grouped = [&](Value y) {
    return weave::reshape(cx, y, {x.size(0), groups, x.size(1) / groups * spatial});
  };
  const Value factor = weave::unsqueeze(cx, reciprocal_deviation, {2});
  const Value normalized = (grouped(x) - weave::unsqueeze(cx, mean, {2})) * factor;
  const Value of_input =
      through_statistics(cx, grouped(weight ? g * per_channel(cx, *weight, g) : g), normalized, factor, {2});
  return with_parameters(cx, weave::reshape(cx, of_input, x.shape()), g, weave::reshape(cx, normalized, x.shape()),
                         beside_channels(x), wanted);
}

Arg batch_norm(Context& cx, Value g, Value x, Parameter weight, Parameter running_mean, Parameter running_variance,
               Parameter batch_mean, Parameter batch_factor, bool training, double eps, const Wanted& wanted) {
  const Parameter mean = training ? batch_mean : running_mean;
  const Parameter spread = training ? batch_factor : running_variance;
  if (!mean || !spread) decline("needs the statistics of the forward pass");
  const Value factor = per_channel(cx, training ? *spread : 1 / cx.op("Sqrt", {*spread + eps}), x);
  const Value normalized = (x - per_channel(cx, *mean, x)) * factor;
  const Value scale = weight ? factor * per_channel(cx, *weight, x) : factor;
  const Value of_input = training ? through_statistics(cx, g, normalized, scale, beside_channels(x)) : g * scale;
  return with_parameters(cx, of_input, g, normalized, beside_channels(x), wanted);
}

std::pair<Value, Value> weight_norm(Context& cx, Value g, Value direction, Value length, Value norms,
                                    std::int64_t dim) {
  Ints axes = count_up(0, g.rank());
  std::erase(axes, g.axis(dim));
  const Value of_length = sum_over(cx, g * direction, axes, true) / norms;
  return {(g - direction * (of_length / norms)) * (length / norms), of_length};
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& schema, const Callback& rule) {
    pack.op(schema).computes_in_float32().rule(since(9), rule);
  };
  const std::string masked = ", bool[3] output_mask) -> (Tensor, Tensor, Tensor)";
  op("aten::native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor mean, "
     "Tensor rstd, Tensor? weight, Tensor? bias" +
         masked,
     layer_norm);
  op("aten::native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, "
     "SymInt N, SymInt C, SymInt HxW, int group" +
         masked,
     group_norm);
  op("aten::native_batch_norm_backward(Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, "
     "Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, bool train, float eps" +
         masked,
     batch_norm);
  op("aten::_weight_norm_interface_backward(Tensor grad_w, Tensor saved_v, Tensor saved_g, Tensor saved_norms, "
     "int dim) -> (Tensor, Tensor)",
     weight_norm);
}

}  // namespace opweave::opset9::normalization_gradients

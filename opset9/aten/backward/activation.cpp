// The gradients of activation functions. `g` is the gradient of the result.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::activation_gradients {
namespace {

using namespace common;

Value logistic(Value x) { return x.context().call("aten::sigmoid", {x}); }

Value threshold(Context&, Value g, Value x, const Scalar& limit) { return where(x <= like(x, limit), 0, g); }

Value hardtanh(Context&, Value g, Value x, const Scalar& low, const Scalar& high) {
  return where((x <= low) | (x >= high), 0, g);
}

Value leaky_relu(Context&, Value g, Value x, const Scalar& slope, bool /*is_result*/) {
  return where(x > 0, g, g * slope);
}

Value rrelu(Context& cx, Value g, Value x, Value noise, double lower, double upper, bool training, bool is_result) {
  return training ? g * noise : leaky_relu(cx, g, x, (lower + upper) / 2, is_result);
}

Value elu(Context&, Value g, double alpha, double scale, double input_scale, bool is_result, Value x) {
  const Value below = is_result ? x + alpha * scale : exp(x * input_scale) * (alpha * scale);
  return g * where(x <= 0, below * input_scale, scale);
}

Value gelu(Context& cx, Value g, Value x, std::string_view approximate) {
  if (approximate == "none") {
    const Value share = (cx.op("Erf", {x / std::numbers::sqrt2}) + 1) * 0.5;
    return g * (share + x * exp(x * x * -0.5) / std::sqrt(2 * pi));
  }
  if (approximate != "tanh") decline("the approximation must be 'none' or 'tanh'");
  constexpr double cubic = 0.044715;
  const double factor = std::sqrt(2 / pi);
  const Value t = tanh((x + x * x * x * cubic) * factor);
  return g * 0.5 * (t + 1 + x * (1 - t * t) * (x * x * (3 * cubic) + 1) * factor);
}

Value silu(Value g, Value x) { return g * logistic(x) * (x * (1 - logistic(x)) + 1); }

Value mish(Value g, Value x) {
  const Value t = tanh(unary("Softplus", x));
  return g * (t + x * logistic(x) * (1 - t * t));
}

Value hardswish(Value g, Value x) { return where(x <= -3, 0, where(x < 3, g * (x / 3 + 0.5), g)); }
Value hardsigmoid(Value g, Value x) { return where(abs(x) < 3, g / 6, 0); }
Value shrink(Context&, Value g, Value x, const Scalar& lambda) { return where(abs(x) <= lambda, 0, g); }

Value softplus(Context&, Value g, Value x, const Scalar& beta, const Scalar& limit) {
  return where(x * beta > limit, g, g * logistic(x * beta));
}

Value logit(Context&, Value g, Value x, std::optional<double> eps) {
  const bool clamps = eps && *eps >= 0;
  const double margin = clamps ? *eps : 0;
  return where((x < margin) | (x > 1 - margin), clamps ? 0 : not_a_number, g / (x * (1 - x)));
}

Value glu(Context& cx, Value g, Value x, std::int64_t dim) {
  const SymInt half = x.size(dim) / 2;
  const Values parts = weave::split(cx, x, dim, {half, half});
  const Value gate = logistic(parts[1]);
  return weave::concat(cx, {g * gate, g * parts[0] * gate * (1 - gate)}, dim);
}

std::pair<Value, Value> prelu(Context&, Value g, Value x, Value slope) {
  return {where(x > 0, g, g * slope), where(x > 0, 0, g * x)};
}

Value total_along(Context& cx, Value x, std::int64_t dim) { return x.rank() == 0 ? x : sum_over(cx, x, {dim}, true); }

Value softmax(Context& cx, Value g, Value y, std::int64_t dim, DType input_dtype) {
  return cx.cast(g * y - y * total_along(cx, g * y, dim), input_dtype);
}

Value log_softmax(Context& cx, Value g, Value y, std::int64_t dim, DType input_dtype) {
  return cx.cast(g - exp(y) * total_along(cx, g, dim), input_dtype);
}

}  // namespace

void add_to(Pack& pack) {
  const std::initializer_list<std::pair<const char*, Callback>> table{
      {"aten::threshold_backward(Tensor grad_output, Tensor self, Scalar threshold)", threshold},
      {"aten::hardtanh_backward(Tensor grad_output, Tensor self, Scalar min_val, Scalar max_val)", hardtanh},
      {"aten::leaky_relu_backward(Tensor grad_output, Tensor self, Scalar negative_slope, bool self_is_result)",
       leaky_relu},
      {"aten::rrelu_with_noise_backward(Tensor grad_output, Tensor self, Tensor noise, Scalar lower, Scalar upper, "
       "bool training, bool self_is_result)",
       rrelu},
      {"aten::elu_backward(Tensor grad_output, Scalar alpha, Scalar scale, Scalar input_scale, bool is_result, "
       "Tensor self_or_result)",
       elu},
      {"aten::gelu_backward(Tensor grad_output, Tensor self, *, str approximate=\"none\")", gelu},
      {"aten::silu_backward(Tensor grad_output, Tensor self)", formula(silu)},
      {"aten::mish_backward(Tensor grad_output, Tensor self)", formula(mish)},
      {"aten::hardswish_backward(Tensor grad_output, Tensor self)", formula(hardswish)},
      {"aten::hardsigmoid_backward(Tensor grad_output, Tensor self)", formula(hardsigmoid)},
      {"aten::hardshrink_backward(Tensor grad_out, Tensor self, Scalar lambd)", shrink},
      {"aten::softshrink_backward(Tensor grad_output, Tensor self, Scalar lambd)", shrink},
      {"aten::softplus_backward(Tensor grad_output, Tensor self, Scalar beta, Scalar threshold)", softplus},
      {"aten::logit_backward(Tensor grad_output, Tensor self, float? eps=None)", logit},
      {"aten::glu_backward(Tensor grad_output, Tensor self, int dim)", glu},
      {"aten::log_sigmoid_backward(Tensor grad_output, Tensor self, Tensor buffer)",
       [](Context&, Value g, Value x, const Arg& /*buffer*/) { return g * logistic(-x); }},
      {"aten::sigmoid_backward(Tensor grad_output, Tensor output)",
       [](Context&, Value g, Value y) { return g * (1 - y) * y; }},
      {"aten::tanh_backward(Tensor grad_output, Tensor output)",
       [](Context&, Value g, Value y) { return g * (1 - y * y); }},
      {"aten::native_dropout_backward(Tensor grad_output, Tensor mask, float scale)",
       [](Context&, Value g, Value mask, double scale) { return g * cast(mask, g.dtype()) * scale; }}};
  for (const auto& [head, rule] : table) {
    pack.op(std::string(head) + " -> Tensor").computes_in_float32().rule(since(9), rule);
  }
  pack.op("aten::_prelu_kernel_backward(Tensor grad_output, Tensor self, Tensor weight) -> (Tensor, Tensor)")
      .rule(since(9), prelu);
  const std::string along_axis = "(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor";
  pack.op("aten::_softmax_backward_data" + along_axis).computes_in_float32().rule(since(9), softmax);
  pack.op("aten::_log_softmax_backward_data" + along_axis).computes_in_float32().rule(since(9), log_softmax);
}

}  // namespace opweave::opset9::activation_gradients

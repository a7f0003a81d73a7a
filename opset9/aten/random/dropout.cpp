// Dropout, and the other layers that are random only while training.
#include "plugins/common/moving.hpp"
#include "plugins/common/random_draws.hpp"

namespace opweave::opset9::dropout_rules {
namespace {

using namespace common;

void warn_of_training(Context& cx) {
  cx.warn("this layer was saved in training mode, so its results are random; call eval() before saving the model");
}

/// Whether anything is dropped.
bool is_active(Context& cx, double p, bool train) {
  if (!(p >= 0 && p <= 1)) decline("the probability must lie between 0 and 1");
  if (train && p > 0) warn_of_training(cx);
  return train && p > 0;
}

std::pair<Value, Value> native_dropout(Context& cx, Value x, double p, std::optional<bool> train) {
  if (!is_active(cx, p, train.value_or(true))) return {x, weave::full(cx, x.shape(), true, boolean)};
  return p < 1 ? weave::dropout(cx, x, p) : std::pair{x * 0, weave::full(cx, x.shape(), false, boolean)};
}

/// Whole channels share one draw.
Sizes mask_shape(Value x, bool by_channel) {
  Sizes shape = x.shape();
  if (by_channel && shape.size() > 2) std::fill(shape.begin() + 2, shape.end(), 1);
  return shape;
}

/// Alpha dropout drops to SELU's lower limit, and rescales so that mean and variance stay.
template <bool ByChannel, bool Alpha>
Value dropout(Context& cx, Value x, double p, bool train) {
  if (!is_active(cx, p, train)) return x;
  if (p == 1) return x * 0;
  if (!ByChannel && !Alpha) return weave::dropout(cx, x, p).first;
  const auto [factors, kept] = weave::dropout(cx, weave::full(cx, mask_shape(x, ByChannel), 1, x.dtype()), p);
  if (!Alpha) return x * factors;
  constexpr double limit = selu_alpha * selu_scale;
  const double scale = 1 / std::sqrt((limit * limit * p + 1) * (1 - p));
  const Value mask = cast(kept, x.dtype());
  return x * (mask * scale) + (mask - (1 - p)) * (limit * scale);
}

/// The result, and the slopes that it took.
std::pair<Value, Value> rrelu_with_noise(Context& cx, Value x, Value noise, double lower, double upper, bool training) {
  if (!training) return {cx.call("aten::leaky_relu", {x, (lower + upper) / 2}), noise};
  warn_of_training(cx);
  const Value slopes = where(x > 0, 1, cx.call("aten::uniform", {x, lower, upper}));
  return {x * slopes, slopes};
}

Value rrelu(Context& cx, Value x, double lower, double upper, bool training, const Arg& /*generator*/) {
  return rrelu_with_noise(cx, x, {}, lower, upper, training).first;
}

/// It writes the slopes to `noise` only while training.
Arg rrelu_variant(Context& /*cx*/, const AllArguments& arguments) {
  return arguments.items[4].as<bool>() ? Arg::tuple({"aten::rrelu_with_noise_functional", Args{"noise"}}) : Arg();
}

Value rrelu_leaving_noise(Context& cx, Value x, Value noise, double lower, double upper, bool training) {
  if (training) decline("cannot write both to its input and to the noise");
  return rrelu_with_noise(cx, x, noise, lower, upper, false).first;
}

}  // namespace

void add_to(Pack& pack) {
  const std::initializer_list<std::tuple<std::string, std::string, std::string, Callback>> table{
      {"aten::dropout", "aten::dropout_", "weave::functional_dropout", dropout<false, false>},
      {"aten::feature_dropout", "aten::feature_dropout_", "weave::functional_feature_dropout", dropout<true, false>},
      {"aten::alpha_dropout", "aten::alpha_dropout_", "weave::functional_alpha_dropout", dropout<false, true>},
      {"aten::feature_alpha_dropout", "aten::feature_alpha_dropout_", "weave::functional_feature_alpha_dropout",
       dropout<true, true>}};
  for (const auto& [name, in_place, functional, rule] : table) {
    pack.op(name + "(Tensor input, float p, bool train) -> Tensor")
        .rule(since(9), rule)
        .aliases_if([](Context&, const Arg&, double p, bool train) { return !train || p == 0; })
        .inverse("weave::undo_alias");
    // The in-place form calls its input `self`, so it cannot pass its arguments on to the one above.
    pack.op(functional + "(Tensor self, float p, bool train) -> Tensor").rule(since(9), rule);
    pack.op(in_place + "(Tensor(a!) self, float p, bool train) -> Tensor(a!)").twin(writes_self_with(functional));
  }
  pack.op("aten::native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)")
      .rule(since(9), native_dropout);

  const std::string settings =
      "Scalar lower=0.125, Scalar upper=0.33333333333333331, bool training=False, Generator? generator=None)";
  pack.op("aten::rrelu(Tensor self, " + settings + " -> Tensor").rule(since(9), rrelu);
  pack.op("aten::rrelu_with_noise_functional(Tensor self, Tensor noise, " + settings + " -> (Tensor, Tensor noise_out)")
      .rule(since(9), rrelu_with_noise);
  pack.op("aten::rrelu_with_noise(Tensor self, Tensor(b!) noise, " + settings + " -> Tensor")
      .twin(rrelu_variant)
      .rule(since(9), rrelu_leaving_noise);
}

}  // namespace opweave::opset9::dropout_rules

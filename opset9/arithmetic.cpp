// Sums, products, extremes and clamps. Quotients are in division.cpp and powers in power.cpp.
#include "elementwise.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;

// On bools, PyTorch's sum and maximum are "or", and its product and minimum are "and".

Value mul(Value a, Value b) { return a.dtype() == boolean ? a & b : a * b; }
Value larger(Value a, Value b) { return a.dtype() == boolean ? a | b : maximum(a, b); }
Value smaller(Value a, Value b) { return a.dtype() == boolean ? a & b : minimum(a, b); }
Value scaled(Value x, const Scalar& factor) { return factor.is(1) ? x : mul(x, like(x, factor)); }

Value add(Context&, Value a, Value b, const Scalar& alpha) {
  return a.dtype() == boolean ? a | scaled(b, alpha) : a + scaled(b, alpha);
}

Value sub(Context&, Value a, Value b, const Scalar& alpha) { return a - scaled(b, alpha); }
Value rsub(Context&, Value a, Value b, const Scalar& alpha) { return b - scaled(a, alpha); }

Value addcmul(Context&, Value x, Value a, Value b, const Scalar& value) { return x + scaled(a, value) * b; }
Value addcdiv(Context&, Value x, Value a, Value b, const Scalar& value) { return x + scaled(a, value) / b; }

/// Measures from the nearer end, so that the weights 0 and 1 give the ends exactly.
Value lerp(Context&, Value start, Value end, Value weight) {
  const Value span = end - start;
  const auto from_start = [&] { return start + weight * span; };
  const auto from_end = [&] { return end - span * (1 - weight); };
  if (const auto known = weight.number()) return std::abs(*known) < 0.5 ? from_start() : from_end();
  return where(abs(weight) < 0.5, from_start(), from_end());
}

template <Value (*Pick)(Value, Value)>
Value ignoring_nan(Value a, Value b) {
  if (!is_floating(a.dtype())) return Pick(a, b);
  return where(is_nan(a), b, where(is_nan(b), a, Pick(a, b)));
}

Value clamp(Context&, Value x, std::optional<Value> low, std::optional<Value> high) {
  if (low && high && known_scalar(*low) && known_scalar(*high)) return clip(x, *low, *high);
  if (low) x = larger(x, *low);
  return high ? smaller(x, *high) : x;
}

/// Clip's bounds are float32 attributes here.
Value clip_by_attributes(Context& cx, Value x, const Scalar& low, const Scalar& high) {
  if (!is_floating(x.dtype()) || x.dtype() == f64 || !suits_clip(x, low, high)) return between(x, low, high);
  return cx.op("Clip", {x}, {{"min", like(x, low).number()}, {"max", like(x, high).number()}});
}

Value expand_clip(Context& cx, Value x, const Arg& low, const Arg& high) {
  return between(x, low.is_none() ? cx.attribute("min") : low, high.is_none() ? cx.attribute("max") : high);
}

template <bool Largest>
Value expand_extreme(Context&, const AllArguments& inputs) {
  auto best = inputs.items.at(0).as<Value>();
  for (std::size_t i = 1; i < inputs.items.size(); ++i) {
    const auto next = inputs.items[i].as<Value>();
    const Value wins = Largest ? next > best : next < best;
    best = where(is_floating(next.dtype()) ? wins | is_nan(next) : wins, next, best);
  }
  return best;
}

void add_sums(Pack& pack) {
  const auto declare = [&](const std::string& name, const Callback& rule) {
    for (const char* overload : {".Tensor(Tensor self, Tensor other, *, ", ".Scalar(Tensor self, Scalar other, "}) {
      pack.op("aten::" + name + overload + "Scalar alpha=1) -> Tensor")
          .promotes("self other", OPW_PROMOTE_ARITHMETIC)
          .rule(since(9), rule);
    }
  };
  declare("add", add);
  declare("sub", sub);
  declare("subtract", sub);
  declare("rsub", rsub);
  declare("_add_relu",
          [](Context& cx, Value a, Value b, const Scalar& alpha) { return unary("Relu", add(cx, a, b, alpha)); });
}

void add_products(Pack& pack) {
  for (const char* name : {"mul", "multiply"}) binary_overloads(pack, name, OPW_PROMOTE_ARITHMETIC, formula(mul));
  pack.op("aten::addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor")
      .promotes("self tensor1 tensor2")
      .computes_in_float32()
      .rule(since(9), addcmul);
  pack.op("aten::addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor")
      .promotes_to_float("self tensor1 tensor2")
      .computes_in_float32()
      .rule(since(9), addcdiv);
  for (const char* schema : {"aten::lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor",
                             "aten::lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor"}) {
    pack.op(schema).promotes("self end weight", OPW_PROMOTE_ARITHMETIC).computes_in_float32().rule(since(9), lerp);
  }
}

void add_extremes(Pack& pack) {
  const std::initializer_list<std::pair<const char*, Value (*)(Value, Value)>> table{
      {"maximum", larger},  {"max.other", larger},  {"fmax", ignoring_nan<larger>},
      {"minimum", smaller}, {"min.other", smaller}, {"fmin", ignoring_nan<smaller>}};
  for (const auto& [name, pick] : table) binary_op(pack, name).promotes("self other").rule(since(9), formula(pick));
  pack.expansion("Max", since(9), expand_extreme<true>);
  pack.expansion("Min", since(9), expand_extreme<false>);
}

void add_clamps(Pack& pack) {
  for (const char* schema : {"aten::clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor",
                             "aten::clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor",
                             "aten::clip(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor",
                             "aten::clip.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor"}) {
    pack.op(schema).promotes("self min max").rule(since(9), clamp);
  }
  for (const char* schema : {"aten::clamp_min(Tensor self, Scalar min) -> Tensor",
                             "aten::clamp_min.Tensor(Tensor self, Tensor min) -> Tensor"}) {
    pack.op(schema).promotes("self min").rule(since(9), formula(larger));
  }
  for (const char* schema : {"aten::clamp_max(Tensor self, Scalar max) -> Tensor",
                             "aten::clamp_max.Tensor(Tensor self, Tensor max) -> Tensor"}) {
    pack.op(schema).promotes("self max").rule(since(9), formula(smaller));
  }
  pack.op("weave::clip(Tensor x, Any low, Any high) -> Tensor").rule(since(9), clip_by_attributes);
  pack.expansion("Clip", since(9), expand_clip);
}

}  // namespace

void add_arithmetic(Pack& pack) {
  add_sums(pack);
  add_products(pack);
  add_extremes(pack);
  add_clamps(pack);
}

}  // namespace opweave::opset9

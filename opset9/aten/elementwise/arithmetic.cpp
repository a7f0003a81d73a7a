// Sums, products, extremes and clamps. Quotients are in division.cpp and powers in power.cpp.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::arithmetic_rules {
namespace {

using namespace common;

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

void add_sums(Pack& pack) {
  const auto declare = [&](const std::string& name, const Callback& rule) {
    for (const char* overload : {".Tensor(Tensor self, Tensor other, *, ", ".Scalar(Tensor self, Scalar other, "}) {
      pack.op(name + overload + "Scalar alpha=1) -> Tensor")
          .promotes("self other", OPW_PROMOTE_ARITHMETIC)
          .rule(since(9), rule);
    }
  };
  declare("aten::add", add);
  declare("aten::sub", sub);
  declare("aten::subtract", sub);
  declare("aten::rsub", rsub);
  declare("aten::_add_relu",
          [](Context& cx, Value a, Value b, const Scalar& alpha) { return unary("Relu", add(cx, a, b, alpha)); });
}

void add_products(Pack& pack) {
  for (const char* name : {"aten::mul", "aten::multiply"})
    binary_overloads(pack, name, OPW_PROMOTE_ARITHMETIC, formula(mul));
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
      {"aten::maximum", larger},  {"aten::max.other", larger},  {"aten::fmax", ignoring_nan<larger>},
      {"aten::minimum", smaller}, {"aten::min.other", smaller}, {"aten::fmin", ignoring_nan<smaller>}};
  for (const auto& [name, pick] : table) binary_op(pack, name).promotes("self other").rule(since(9), formula(pick));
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
}

}  // namespace

void add_to(Pack& pack) {
  add_sums(pack);
  add_products(pack);
  add_extremes(pack);
  add_clamps(pack);
}

}  // namespace opweave::opset9::arithmetic_rules

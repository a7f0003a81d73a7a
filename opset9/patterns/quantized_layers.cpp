// The quantized layers that models spell out with plain operators. They end in rules of the pack 'quantized', which a
// pattern of its own for these operators would switch off.
#include "plugins/common/elementwise.hpp"
#include "plugins/common/producer.hpp"

namespace opweave::opset9::quantized_layers_patterns {
namespace {

using namespace common;

bool converts(const Producer& node) { return node.is({"aten::to", "aten::_to_copy"}); }
bool reshapes(const Producer& node) { return node.is({"aten::view", "aten::reshape", "aten::clone"}); }

Arg matched(Context& cx, const char* op, const Args& arguments) {
  return cx.about(OPW_ABOUT_HAS_RULE, op).as<bool>() ? Arg::tuple({op, arguments, Args()}) : Arg();
}

/// (clamp(...) - zero_point) * scale, as torchao's fake quantization ends.
Arg match_fake_levels(Context& cx, const Producer& difference, const Arg& scale, DType result) {
  if (difference.args.size() != 3 || difference.args[1].kind() != OPW_SOURCE || !difference.args[2].is(1)) return {};
  Producer step(cx, difference.args[0]);
  while (converts(step) || reshapes(step)) step = Producer(cx, step.args[0]);
  if (!step.is({"aten::clamp"})) return {};
  return matched(cx, "weave::scaled_weight", {difference.args[0], scale, difference.args[1], result});
}

/// A product with the scales of a weight: of its levels, or of what a layer has made with them.
Arg match_scaled(Context& cx, const AllArguments& product) {
  const Arg& scaled = product.items[0];
  const Arg& scale = product.items[1];
  const Producer step(cx, scaled);
  if (scale.kind() != OPW_SOURCE || !(converts(step) || step.is({"aten::mm", "aten::sub"}))) return {};
  const DType dtype = scaled.type().dtype;
  const Type factors = scale.type();
  if (!is_floating(dtype) || dtype == f64 || factors.kind != OPW_TENSOR || !is_floating(factors.dtype)) return {};
  if (step.is({"aten::sub"})) return match_fake_levels(cx, step, scale, promote(dtype, factors.dtype));
  if (dtype != f32 || factors.dtype != f32) return {};
  if (converts(step)) {
    const DType stored = step.args[0].type().dtype;
    const bool is_float8 = is_floating(stored) && bytes_of(stored) == 1;
    return is_float8 ? matched(cx, "weave::scaled_weight", {step.args[0], scale, Arg(), f32}) : Arg();
  }
  const Producer weight(cx, step.args[1]);
  if (!converts(weight) || weight.args[0].type().dtype != i8 || !factors.shape || factors.shape->size() != 1) return {};
  return matched(cx, "weave::scaled_product", {step.args[0], weight.args[0], scale});
}

}  // namespace

void add_to(Pack& pack) {
  pack.pattern("aten::mul.Tensor", match_scaled);
  pack.pattern("aten::_int_mm", [](Context& cx, const AllArguments& matrices) {
    return matched(cx, "weave::integer_product", matrices.items);
  });
}

}  // namespace opweave::opset9::quantized_layers_patterns

// The fused observers of quantization-aware training, once they have stopped observing, and the quantized layers that
// models spell out with plain operators. Both end in rules of the pack 'quantized', which a pattern of its own for
// these operators would switch off.
#include "plugins/common/dependents.hpp"
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::observer_rules {
namespace {

using namespace common;

constexpr const char* fused_observer = "aten::fused_moving_avg_obs_fake_quant";

struct Grid {
  float scale;
  double zero_point;
};

/// The grid whose levels, from `low` to `high`, span an observed range and hold 0.
Grid grid_for(float least, float greatest, std::int64_t low, std::int64_t high, bool symmetric) {
  constexpr float scale_of_nothing = 0.1F;
  constexpr float smallest_scale = 6.1e-5F;
  const auto first = static_cast<double>(low);
  const auto last = static_cast<double>(high);
  const bool centred = symmetric && least < 0 && greatest > 0;
  if (centred) {
    const auto above = static_cast<float>(std::floor((last - first) / 2));
    const float step = std::max(-least / (above + 1), greatest / above);
    least = -step * (above + 1);
    greatest = step * above;
  }
  const double below_zero = -std::min(least, 0.0F);
  const double above_zero = std::max(greatest, 0.0F);
  auto scale = static_cast<float>((below_zero + above_zero) / (last - first));
  if (std::isinf(1 / scale)) scale = scale_of_nothing;
  // The end of the range whose numbers are smaller places the zero point.
  const bool from_below = std::abs(first) + (below_zero / scale) < std::abs(last) + (above_zero / scale);
  double zero_point = from_below ? first + (below_zero / scale) : last - (above_zero / scale);
  if (centred) zero_point = std::ceil((first + last) / 2);
  return {std::max(scale, smallest_scale), std::nearbyint(std::clamp(zero_point, first, last))};
}

std::vector<float> numbers_in(Context& cx, Value x) {
  constexpr std::int64_t at_once = 1024;
  std::vector<float> numbers;
  for (std::int64_t start = 0; start < *x.numel(); start += at_once) {
    const std::optional<Args> some =
        (*x.numel() <= at_once ? x : weave::slice(cx, x, 0, start, start + at_once)).elements();
    if (!some) decline("needs an observed range that is known at export");
    for (const Arg& number : *some) numbers.push_back(static_cast<float>(number.as<double>()));
  }
  return numbers;
}

/// PyTorch works the scale and the zero point out anew in each call, and leaves them in its arguments.
Value fake_quantize(Context& cx, Value x, Value observes, Value quantizes, Value least, Value greatest,
                    const Arg& /*scale*/, const Arg& /*zero_point*/, double /*averaging*/, std::int64_t low,
                    std::int64_t high, std::int64_t axis, bool per_channel, bool symmetric) {
  if (observes.number() != 0 || !quantizes.number()) {
    decline("the observer is still on; call model.apply(torch.ao.quantization.disable_observer) before the capture");
  }
  if (least.numel().is(0)) decline("the observer has seen no data; run the model before disabling it");
  if (quantizes.number() == 0) return x;
  const Args written{cx.source_argument("scale"), cx.source_argument("zero_point")};
  const auto is_observer = [](const Reader& reader) {
    return reader.op == fused_observer ? Verdict::ends : Verdict::fails;
  };
  if (!holds_for_readers_of(cx, written, is_observer)) decline("the program reads the scale that this call updates");
  const char* op =
      per_channel ? "aten::fake_quantize_per_channel_affine" : "aten::fake_quantize_per_tensor_affine.tensor_qparams";
  if (!cx.about(OPW_ABOUT_HAS_RULE, op).as<bool>()) decline("needs the pack 'quantized'");
  const std::vector<float> from = numbers_in(cx, least);
  const std::vector<float> to = numbers_in(cx, greatest);
  if (from.size() != to.size() || low >= high) decline("the observed ranges or the levels make no grid");
  Floats scales;
  Floats zero_points;
  for (std::size_t i = 0; i < from.size(); ++i) {
    const Grid grid = grid_for(from[i], to[i], low, high, symmetric);
    scales.push_back(grid.scale);
    zero_points.push_back(grid.zero_point);
  }
  const Value scale = cx.tensor(scales, f32);
  const Value zero_point = cx.tensor(zero_points, i32);
  return cx.call(op, per_channel ? Args{x, scale, zero_point, axis, low, high} : Args{x, scale, zero_point, low, high});
}

// Layers that are spelled out

/// The node that computes a source value. For an input, a weight or a literal, `op` is empty.
struct Step {
  std::string_view op;  ///< without its overload
  Args args;

  Step(Context& cx, const Arg& value) {
    const Arg found = value.kind() == OPW_SOURCE ? cx.about(OPW_ABOUT_PRODUCER, value) : Arg();
    if (found.is_none()) return;
    op = found[0].as<std::string_view>();
    op = op.substr(0, op.find('.'));
    args = found[1].as<Args>();
  }
  [[nodiscard]] bool converts() const { return is_one_of(op, {"aten::to", "aten::_to_copy"}); }
  [[nodiscard]] bool reshapes() const { return is_one_of(op, {"aten::view", "aten::reshape", "aten::clone"}); }
};

Arg matched(Context& cx, const char* op, const Args& arguments) {
  return cx.about(OPW_ABOUT_HAS_RULE, op).as<bool>() ? Arg::tuple({op, arguments, Args()}) : Arg();
}

/// (clamp(...) - zero_point) * scale, as torchao's fake quantization ends.
Arg match_fake_levels(Context& cx, const Step& difference, const Arg& scale, DType result) {
  if (difference.args.size() != 3 || difference.args[1].kind() != OPW_SOURCE || !difference.args[2].is(1)) return {};
  Step step(cx, difference.args[0]);
  while (step.converts() || step.reshapes()) step = Step(cx, step.args[0]);
  if (step.op != "aten::clamp") return {};
  return matched(cx, "weave::scaled_weight", {difference.args[0], scale, difference.args[1], result});
}

/// A product with the scales of a weight: of its levels, or of what a layer has made with them.
Arg match_scaled(Context& cx, const AllArguments& product) {
  const Arg& scaled = product.items[0];
  const Arg& scale = product.items[1];
  const Step step(cx, scaled);
  if (scale.kind() != OPW_SOURCE || !(step.converts() || step.op == "aten::mm" || step.op == "aten::sub")) return {};
  const DType dtype = scaled.type().dtype;
  const Type factors = scale.type();
  if (!is_floating(dtype) || dtype == f64 || factors.kind != OPW_TENSOR || !is_floating(factors.dtype)) return {};
  if (step.op == "aten::sub") return match_fake_levels(cx, step, scale, promote(dtype, factors.dtype));
  if (dtype != f32 || factors.dtype != f32) return {};
  if (step.converts()) {
    const DType stored = step.args[0].type().dtype;
    const bool is_float8 = is_floating(stored) && bytes_of(stored) == 1;
    return is_float8 ? matched(cx, "weave::scaled_weight", {step.args[0], scale, Arg(), f32}) : Arg();
  }
  const Step weight(cx, step.args[1]);
  if (!weight.converts() || weight.args[0].type().dtype != i8 || !factors.shape || factors.shape->size() != 1)
    return {};
  return matched(cx, "weave::scaled_product", {step.args[0], weight.args[0], scale});
}

}  // namespace

void add_to(Pack& pack) {
  pack.pattern("aten::mul.Tensor", match_scaled);
  pack.pattern("aten::_int_mm", [](Context& cx, const AllArguments& matrices) {
    return matched(cx, "weave::integer_product", matrices.items);
  });
  pack.op(std::string(fused_observer) +
          "(Tensor self, Tensor observer_on, Tensor fake_quant_on, Tensor(a!) running_min, Tensor(b!) running_max, "
          "Tensor(c!) scale, Tensor(d!) zero_point, float averaging_const, int quant_min, int quant_max, int ch_axis, "
          "bool per_row_fake_quant=False, bool symmetric_quant=False) -> Tensor")
      .twin([](Context&, const AllArguments&) { return Arg(); })  // the rule declines where a write would show
      .rule(since(9), fake_quantize);
}

}  // namespace opweave::opset9::observer_rules

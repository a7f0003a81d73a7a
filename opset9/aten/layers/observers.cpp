// The fused observers of quantization-aware training, once they have stopped observing. They end in rules of the pack
// 'quantized'.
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

}  // namespace

void add_to(Pack& pack) {
  pack.op(std::string(fused_observer) +
          "(Tensor self, Tensor observer_on, Tensor fake_quant_on, Tensor(a!) running_min, Tensor(b!) running_max, "
          "Tensor(c!) scale, Tensor(d!) zero_point, float averaging_const, int quant_min, int quant_max, int ch_axis, "
          "bool per_row_fake_quant=False, bool symmetric_quant=False) -> Tensor")
      .twin([](Context&, const AllArguments&) { return Arg(); })  // the rule declines where a write would show
      .rule(since(9), fake_quantize);
}

}  // namespace opweave::opset9::observer_rules

// Pooling. Where no pooling node fits, windows are gathered and reduced one axis at a time.
#include "opset9/formulas/pooling.hpp"

namespace opweave::opset9::pooling_rules {
namespace {

using namespace common;
using namespace pooling_formulas;

using Maxima = std::pair<Value, Value>;  // values, and indices within a channel

// Maxima

// `members` has, for each spatial axis, [count, width] positions. A position may be repeated to fill a row.
// Going from the last axis to the first finds the first of equal maxima, as PyTorch does.
Maxima max_over_windows(Context& cx, Value x, const Values& members, bool with_indices) {
  Value indices;
  if (with_indices) {
    const Sizes plane = sizes_from(x, 2);
    indices = weave::expand(cx, weave::reshape(cx, weave::iota(cx, product(plane)), plane), x.shape());
  }
  for (std::int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Value candidates = pick(cx, x, axis, members[axis - 2]);
    if (!with_indices) {
      x = cx.call("aten::amax", {candidates, Ints{axis + 1}});
      continue;
    }
    const auto [values, chosen] = cx.call<Maxima>("aten::max.dim", {candidates, axis + 1, true});
    indices = weave::gather_elements(cx, pick(cx, indices, axis, members[axis - 2]), axis + 1, chosen);
    indices = weave::squeeze(cx, indices, {axis + 1});
    x = weave::squeeze(cx, values, {axis + 1});
  }
  return {x, indices};
}

Maxima max_pool_by_gather(Context& cx, Value x, const Windows& windows, bool with_indices) {
  Values members;
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    const SymInt length = x.size(i + 2);
    const std::int64_t step = windows.dilations[i];
    Value at = windows.positions(cx, i, windows.count(i, length)) - windows.before[i];
    // What lies in the padding becomes the window's nearest element that does not.
    if (windows.before[i] > 0) at = at + (at_least(cx, -at, 0) + (step - 1)) / step * step;
    if (windows.after[i] > 0) at = at - (at_least(cx, at - (length - 1), 0) + (step - 1)) / step * step;
    members.push_back(at);
  }
  return max_over_windows(cx, x, members, with_indices);
}

// A dilated window can straddle a short axis. PyTorch's index for it points outside the input.
void decline_empty_windows(const Windows& windows, Value x) {
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    const SymInt length = x.size(i + 2);
    const std::int64_t step = windows.dilations[i];
    if (!length.known() || *length >= step) continue;
    for (std::int64_t window = 0; window < *windows.count(i, length); ++window) {
      const SymInt start = (window * windows.strides[i]) - windows.before[i];
      if (*(start % step) >= *length) decline("a pooling window would lie wholly in the padding; use less padding");
    }
  }
}

Maxima max_pool(Context& cx, Value x, const Windows& windows, bool ceil_mode, bool with_indices) {
  const BatchAxis batch(x, windows.axes());
  x = batch.add(x);
  if (ceil_mode) compares_last_window(cx, windows, x);
  const Windows padded = ceil_mode ? rounded_up(windows, x) : windows;
  decline_empty_windows(padded, x);
  const auto [values, indices] = cx.either(
      [&] {
        return weave::max_pool(cx, x, windows.kernel, windows.strides, windows.before, windows.dilations, ceil_mode,
                               with_indices);
      },
      [&] { return max_pool_by_gather(cx, x, padded, with_indices); });
  return {batch.remove(values), batch.remove(with_indices ? *indices : Value())};
}

Callback max_pool_rule(std::int64_t axes, bool returns_indices) {
  return [=](Context& cx, Value x, const Ints& kernel, const Ints& strides, const Ints& padding, const Ints& dilations,
             bool ceil_mode) {
    const Windows windows = windows_of(axes, kernel, strides, padding, dilations);
    const Maxima maxima = max_pool(cx, x, windows, ceil_mode, returns_indices && cx.uses_result(1));
    return returns_indices ? Arg(maxima) : Arg(maxima.first);
  };
}

// Averages

Value window_sums(Context& cx, Value x, const Windows& windows) {
  const Sizes counts = windows.counts(x);
  x = windows.padded(cx, x);
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    x = sum_over(cx, pick(cx, x, i + 2, windows.positions(cx, i, counts[i])), {i + 3});
  }
  return x;
}

Value average_pool(Context& cx, Value x, const Windows& windows, bool ceil_mode, bool count_padding,
                   std::optional<std::int64_t> divisor) {
  const BatchAxis batch(x, windows.axes());
  x = batch.add(x);
  if (ceil_mode) compares_last_window(cx, windows, x);
  const Windows padded = ceil_mode ? rounded_up(windows, x) : windows;
  const auto by_node = [&] {
    if (divisor && (padded.after != windows.after || !is_floating(x.dtype())))
      decline("AveragePool cannot divide by divisor_override");
    const Value mean = weave::average_pool(cx, x, windows.kernel, windows.strides, windows.before, ceil_mode,
                                           count_padding || divisor.has_value());
    if (!divisor) return mean;
    return mean * (static_cast<double>(*product(sizes_of(windows.kernel))) / static_cast<double>(*divisor));
  };
  const auto by_sums = [&] {
    const Value wide = widened(cx, x);
    const Value sums = window_sums(cx, wide, padded);
    return cx.cast(divisor ? sums / *divisor : sums / divisors(cx, wide, padded, count_padding), x.dtype());
  };
  return batch.remove(cx.either(by_node, by_sums));
}

Callback average_pool_rule(std::int64_t axes) {
  return [axes](Context& cx, const AllArguments& arguments) {
    const Args& args = arguments.items;
    const Windows windows = windows_of(axes, args[1].as<Ints>(), args[2].as<Ints>(), args[3].as<Ints>());
    const Arg divisor = axes == 1 ? Arg() : args[6];
    return average_pool(cx, args[0].as<Value>(), windows, args[4].as<bool>(), args[5].as<bool>(),
                        divisor.as<std::optional<std::int64_t>>());
  };
}

// Adaptive pooling

// The plain windows that do the same, if each output size is known to divide its input's.
std::optional<Windows> even_windows(Value x, const Sizes& counts) {
  Ints kernel;
  for (const SymInt& count : counts) {
    const SymInt length = x.size(std::ssize(kernel) + 2);
    if (length.same_as(count)) {
      kernel.push_back(1);
    } else if (length.known() && count.known() && *count > 0 && *length % *count == 0) {
      kernel.push_back(*length / *count);
    } else {
      return std::nullopt;
    }
  }
  return windows_of(std::ssize(kernel), kernel, kernel, {0});
}

bool is_global(const Sizes& counts) {
  return std::ranges::all_of(counts, [](SymInt count) { return count.is(1); });
}

Value adaptive_average_along(Context& cx, Value x, std::int64_t axis, SymInt count) {
  if (x.size(axis).same_as(count)) return x;
  if (count.is(1)) return mean_over(cx, x, {axis}, true);
  const AdaptiveWindows windows(cx, x.size(axis), count);
  const std::int64_t later = x.rank() - 1 - axis;
  const Value inside = with_trailing_axes(cx, windows.positions < windows.ends, later);
  const Value sums = sum_over(cx, where(inside, pick(cx, x, axis, windows.members()), 0), {axis + 1});
  const Value widths = cx.cast(weave::squeeze(cx, windows.ends - windows.starts, {1}), x.dtype());
  return sums / with_trailing_axes(cx, widths, later);
}

Value adaptive_average(Context& cx, Value x, const Sizes& counts) {
  if (!is_floating(x.dtype())) decline("needs floats");
  if (is_global(counts)) {
    return cx.either([&] { return cx.op("GlobalAveragePool", {x}); },
                     [&] { return mean_over(cx, x, count_up(2, x.rank()), true); });
  }
  if (const auto windows = even_windows(x, counts)) {
    return all_are(windows->kernel, 1) ? x : average_pool(cx, x, *windows, false, false, {});
  }
  Value y = widened(cx, x);
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) y = adaptive_average_along(cx, y, axis, counts[axis - 2]);
  return cx.cast(y, x.dtype());
}

Maxima adaptive_max(Context& cx, Value x, const Sizes& counts, bool with_indices) {
  if (is_global(counts) && !with_indices) return {cx.call("aten::amax", {x, count_up(2, x.rank()), true}), {}};
  if (const auto windows = even_windows(x, counts)) return max_pool(cx, x, *windows, false, with_indices);
  Values members;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    members.push_back(AdaptiveWindows(cx, x.size(axis), counts[axis - 2]).members());
  }
  return max_over_windows(cx, x, members, with_indices);
}

Callback adaptive_average_rule(std::int64_t axes) {
  return [axes](Context& cx, Value x, const Sizes& counts) {
    const BatchAxis batch(x, axes);
    return batch.remove(adaptive_average(cx, batch.add(x), per_axis(counts, axes)));
  };
}

Callback adaptive_max_rule(std::int64_t axes) {
  return [axes](Context& cx, Value x, const Sizes& counts) {
    const BatchAxis batch(x, axes);
    const auto [values, indices] = adaptive_max(cx, batch.add(x), per_axis(counts, axes), cx.uses_result(1));
    return Maxima{batch.remove(values), batch.remove(indices)};
  };
}

// Back to the input's size

Value max_unpool(Context& cx, const AllArguments& arguments) {
  const Args& args = arguments.items;
  return scatter_into_planes(cx, args[0].as<Value>(), args[1].as<Value>(), args[2].as<Sizes>(), "none");
}

struct PoolNames {
  std::string max;
  std::string max_with_indices;
  std::string average;
  std::string adaptive_max;
  std::vector<std::string> adaptive_average;
};

void add_pools_of_rank(Pack& pack, std::int64_t axes, const PoolNames& names) {
  const std::string n = std::to_string(axes);
  const std::string list = "int[" + n + "] ";
  const std::string windows = "(Tensor self, " + list + "kernel_size, " + list + "stride=[], " + list +
                              (axes == 1 ? "padding=[0]" : "padding=0");
  const std::string dilated =
      windows + ", " + list + (axes == 1 ? "dilation=[1]" : "dilation=1") + ", bool ceil_mode=False)";
  pack.op(names.max + dilated + " -> Tensor").rule(since(9), max_pool_rule(axes, false));
  pack.op(names.max_with_indices + dilated + " -> (Tensor, Tensor)").rule(since(9), max_pool_rule(axes, true));
  pack.op(names.average + windows + ", bool ceil_mode=False, bool count_include_pad=True" +
          (axes == 1 ? "" : ", int? divisor_override=None") + ") -> Tensor")
      .rule(since(9), average_pool_rule(axes));

  pack.op(names.adaptive_max + "(Tensor self, " + list + "output_size) -> (Tensor, Tensor)")
      .rule(since(9), adaptive_max_rule(axes));
  for (const std::string& name : names.adaptive_average) {
    pack.op(name + "(Tensor self, " + (axes == 1 ? "int[" : "SymInt[") + n + "] output_size) -> Tensor")
        .rule(since(9), adaptive_average_rule(axes));
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_pools_of_rank(pack, 1,
                    {"aten::max_pool1d",
                     "aten::max_pool1d_with_indices",
                     "aten::avg_pool1d",
                     "aten::adaptive_max_pool1d",
                     {"aten::adaptive_avg_pool1d"}});
  add_pools_of_rank(pack, 2,
                    {"aten::max_pool2d",
                     "aten::max_pool2d_with_indices",
                     "aten::avg_pool2d",
                     "aten::adaptive_max_pool2d",
                     {"aten::adaptive_avg_pool2d", "aten::_adaptive_avg_pool2d"}});
  add_pools_of_rank(pack, 3,
                    {"aten::max_pool3d",
                     "aten::max_pool3d_with_indices",
                     "aten::avg_pool3d",
                     "aten::adaptive_max_pool3d",
                     {"aten::adaptive_avg_pool3d", "aten::_adaptive_avg_pool3d"}});

  pack.op("aten::max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor")
      .rule(since(9), max_unpool);
  pack.op("aten::max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] padding) "
          "-> Tensor")
      .rule(since(9), max_unpool);
}

}  // namespace opweave::opset9::pooling_rules

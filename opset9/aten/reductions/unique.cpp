// Distinct elements and slices. ONNX's Unique is not used: it has no order for NaN, which PyTorch keeps every one of.
#include "plugins/common/dependents.hpp"
#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::unique_rules {
namespace {

using namespace common;

/// The distinct slices, the number of each original slice among them, and how often each occurs.
using Distinct = std::tuple<Value, Value, Value>;

/// One row for each slice along `axis`.
Value as_rows(Context& cx, Value x, std::int64_t axis) {
  return weave::reshape(cx, weave::move_axis(cx, x, axis, 0), {x.size(axis), product(shape_with(x, axis, {1}))});
}

/// Merges equal neighbours.
Distinct merge_runs(Context& cx, Value x, std::int64_t axis) {
  const SymInt length = x.size(axis);
  const Value places = weave::iota(cx, length);
  const Value rows = x.rank() == 1 ? x : as_rows(cx, x, axis);
  Value repeats = equal(rows, pick(cx, rows, 0, where(places > 0, places - 1, places)));
  if (x.rank() > 1) repeats = cx.call("aten::all.dim", {repeats, 1});
  const Value opens = ~(repeats & (places > 0));
  const Value starts = weave::squeeze(cx, cx.op("NonZero", {opens}), {0});
  const Value ends = weave::slice(cx, weave::concat(cx, {starts, cx.ints(length)}, 0), 0, 1, starts.size(0) + 1);
  return {pick(cx, x, axis, starts), cx.call("aten::cumsum", {opens, 0}) - 1, ends - starts};
}

Value stable_order(Context& cx, Value x) { return cx.call("aten::argsort.stable", {x}, {{"stable", true}}); }

/// Sorts stably by each column, from the last to the first.
Value lexicographic_order(Context& cx, Value rows) {
  return loop_times(cx, rows.size(1), weave::iota(cx, rows.size(0)), [&](Value iteration, Value order) {
    const Value column = pick(cx, rows, 1, (rows.size(1) - 1) - iteration);
    return pick(cx, order, 0, stable_order(cx, pick(cx, column, 0, order)));
  });
}

Distinct merge_all(Context& cx, Value x, std::int64_t axis) {
  const Value order = x.rank() == 1 ? stable_order(cx, x) : lexicographic_order(cx, as_rows(cx, x, axis));
  const auto [values, numbers, counts] = merge_runs(cx, pick(cx, x, axis, order), axis);
  return {values, weave::scatter_elements(cx, numbers, 0, order, numbers), counts};
}

/// Over all elements, where a result that was not asked for is empty.
Distinct of_elements(Context& cx, Distinct (*merge)(Context&, Value, std::int64_t), Value x, bool inverse,
                     bool counted) {
  const auto [values, numbers, counts] = merge(cx, as_vector(cx, x), 0);
  const auto nothing = [&](std::size_t result) {
    return cx.uses_result(result) ? weave::full(cx, {0}, 0, i64) : Value();
  };
  return {values, inverse ? weave::reshape(cx, numbers, x.shape()) : nothing(1), counted ? counts : nothing(2)};
}

/// Leaves out what nothing reads: programs record different shapes for results that were not asked for.
Distinct used(Context& cx, const Distinct& all) {
  return {std::get<0>(all), cx.uses_result(1) ? std::get<1>(all) : Value(),
          cx.uses_result(2) ? std::get<2>(all) : Value()};
}

/// For dim=-1 PyTorch records a false shape, which the reader leaves out. What reads the results was traced with it.
void require_untouched_results(Context& cx, Value x) {
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  if (results.is_none()) return;
  const auto is_recorded = [](const Arg& result) { return result.is_none() || result.type().shape; };
  if (std::ranges::all_of(results.as<Args>(), is_recorded)) return;
  const auto only_returns = [&](const Reader& reader) {
    const bool counts = reader.op == "aten::sym_size" && reader.arguments.front().same_as(results[0]) &&
                        reader.arguments.back().is(static_cast<double>(x.rank() - 1));
    return reader.op.empty() || counts ? Verdict::ends : Verdict::fails;
  };
  const std::string remedy = "count the dimension from the front";
  if (!holds_for_readers(cx, {0, 1, 2}, only_returns))
    decline("PyTorch traced what follows with a wrong rank for dim=-1; " + remedy);
  cx.warn("for dim=-1 PyTorch's capture gives Python code a wrong shape of the results; if yours reads it, " + remedy);
}

}  // namespace

void add_to(Pack& pack) {
  const std::string flags = "bool return_inverse=False, bool return_counts=False";
  const std::string results = ") -> (Tensor, Tensor, Tensor)";
  pack.op("aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)")
      .rule(since(9), [](Context& cx, Value x, bool /*sorted*/, bool inverse) {
        const Distinct all = of_elements(cx, merge_all, x, inverse, true);
        return std::pair(std::get<0>(all), std::get<1>(all));
      });
  pack.op("aten::_unique2(Tensor self, bool sorted=True, " + flags + results)
      .rule(since(9), [](Context& cx, Value x, bool /*sorted*/, bool inverse, bool counted) {
        return of_elements(cx, merge_all, x, inverse, counted);
      });
  pack.op("aten::unique_dim(Tensor self, int dim, bool sorted=True, " + flags + results)
      .rule(since(9),
            [](Context& cx, Value x, std::int64_t dim, bool, bool, bool) { return used(cx, merge_all(cx, x, dim)); });
  pack.op("aten::unique_consecutive(Tensor self, " + flags + ", int? dim=None" + results)
      .rule(since(9), [](Context& cx, Value x, bool inverse, bool counted, std::optional<std::int64_t> dim) {
        if (dim == -1) require_untouched_results(cx, x);
        return dim && x.rank() > 0 ? used(cx, merge_runs(cx, x, *dim))
                                   : of_elements(cx, merge_runs, x, inverse, counted);
      });
  pack.op("aten::unique_dim_consecutive(Tensor self, int dim, " + flags + results)
      .rule(since(9),
            [](Context& cx, Value x, std::int64_t dim, bool, bool) { return used(cx, merge_runs(cx, x, dim)); });
}

}  // namespace opweave::opset9::unique_rules

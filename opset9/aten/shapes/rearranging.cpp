// Operators that repeat, flip, roll or shuffle the elements of one tensor.
#include "opset9/formulas/rearranging.hpp"

#include "plugins/common/moving.hpp"

namespace opweave::opset9::rearranging_rules {
namespace {

using namespace common;
using namespace rearranging_formulas;

Value tile(Context& cx, Value x, Sizes repeats) {
  if (x.rank() > std::ssize(repeats)) repeats = joined(Sizes(x.rank() - repeats.size(), 1), repeats);
  x = with_rank(cx, x, std::ssize(repeats));
  Sizes shape = x.shape();
  bool broadcasts = true;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    broadcasts = broadcasts && (shape[i].is(1) || repeats[i].is(1));
    shape[i] = shape[i] * repeats[i];
  }
  if (broadcasts) return weave::expand(cx, x, repeats);
  return cx.assume_shape(cx.op("Tile", {x, cx.ints(repeats)}), shape);
}

Value repeat_each(Context& cx, Value x, SymInt count, std::optional<std::int64_t> dim, const Arg& /*output_size*/) {
  x = dim ? at_least_1d(cx, x) : flatten(cx, x);
  Sizes repeats(x.rank(), 1);
  repeats[x.axis(dim.value_or(0))] = count;
  return repeat_by_expand(cx, x, repeats, true);
}

/// Each index as often as its count says: at every place, the number of runs that have ended.
Value repeated_indices(Context& cx, Value counts, std::optional<SymInt> output_size) {
  const Value ends = cx.call("aten::cumsum", {cx.cast(counts, i64), 0});
  const SymInt total =
      output_size ? *output_size : max(cx.to_size(weave::reduce(cx, "ReduceSum", cx.cast(counts, i64), {0}, false)), 0);
  const Value marks = put_slices(cx, weave::full(cx, {total + 1}, 0, i64), 0, ends, cx.tensor(1), "add");
  return cx.cast(cx.call("aten::cumsum", {weave::slice(cx, marks, 0, 0, -1), 0}), counts.dtype());
}

Value repeat_by_counts(Context& cx, Value x, Value counts, std::optional<std::int64_t> dim,
                       std::optional<SymInt> output_size) {
  if (counts.numel().is(1)) return repeat_each(cx, x, max(cx.to_size(counts), 0), dim, {});
  x = dim ? at_least_1d(cx, x) : flatten(cx, x);
  const std::int64_t axis = dim.value_or(0);
  return pick(cx, x, axis, repeated_indices(cx, fit(cx, cx.cast(counts, i64), {x.size(axis)}), output_size));
}

Value flip(Context& cx, Value x, const Ints& dims) { return weave::flip(cx, x, dims); }

Value rot90(Context& cx, Value x, std::int64_t turns, const Ints& dims) {
  if (dims.size() != 2) decline("needs two dimensions");
  turns = *(SymInt(turns) % 4);
  if (turns == 0) return x;
  if (turns == 2) return weave::flip(cx, x, dims);
  return cx.call("aten::transpose.int", {weave::flip(cx, x, {dims[turns == 1 ? 1 : 0]}), dims[0], dims[1]});
}

Value roll_axis(Context& cx, Value x, SymInt shift, std::int64_t axis) {
  const SymInt length = x.size(axis);
  // A slice counts from the end by itself, so only a shift that may go all the way round needs a remainder.
  const bool within = !length.known() && shift.known() && max(shift, -shift).highest() <= length.lowest();
  const SymInt cut = within ? -shift : -shift % max(length, 1);
  if (cut.is(0)) return x;
  const Values parts{weave::slice(cx, x, axis, cut, weave::to_end), weave::slice(cx, x, axis, 0, cut)};
  return cx.assume_shape(weave::concat(cx, parts, axis), x.shape());
}

Value roll(Context& cx, Value x, const Sizes& shifts, const Ints& dims) {
  if (shifts.size() != std::max<std::size_t>(dims.size(), 1)) decline("needs one shift for each dimension");
  if (dims.empty()) return weave::reshape(cx, roll_axis(cx, flatten(cx, x), shifts[0], 0), x.shape());
  for (std::size_t i = 0; i < dims.size(); ++i) x = roll_axis(cx, x, shifts[i], dims[i]);
  return x;
}

Value pixel_shuffle(Context& cx, Value x, std::int64_t factor) {
  if (factor == 1) return x;
  if (x.rank() != 4) return depth_to_space(cx, x, factor, "CRD");
  return cx.op("DepthToSpace", {x}, {{"blocksize", factor}, {"mode", "CRD"}});
}

Value pixel_unshuffle(Context& cx, Value x, std::int64_t factor) {
  return factor == 1 ? x : space_to_depth(cx, x, factor, "CRD");
}

Value channel_shuffle(Context& cx, Value x, SymInt groups) {
  const Value grouped = weave::reshape(cx, x, shape_with(x, 1, {groups, x.size(1) / groups}));
  return weave::reshape(cx, weave::move_axis(cx, grouped, 1, 2), x.shape());
}

}  // namespace

void add_to(Pack& pack) {
  moves(pack, "aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", tile);
  moves(pack, "aten::tile(Tensor self, SymInt[] dims) -> Tensor", tile);
  pack.op("aten::repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor")
      .rule(since(9), repeated_indices);
  moves(pack,
        "aten::repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, SymInt? output_size=None) "
        "-> Tensor",
        repeat_by_counts);
  moves(pack,
        "aten::repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, SymInt? output_size=None) -> "
        "Tensor",
        repeat_each);

  moves(pack, "aten::flip(Tensor self, int[] dims) -> Tensor", flip);
  moves(pack, "aten::flipud(Tensor self) -> Tensor", [](Context& cx, Value x) { return flip(cx, x, {0}); });
  moves(pack, "aten::fliplr(Tensor self) -> Tensor", [](Context& cx, Value x) { return flip(cx, x, {1}); });
  moves(pack, "aten::rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", rot90);
  moves(pack, "aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", roll);

  moves(pack, "aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", pixel_shuffle);
  moves(pack, "aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", pixel_unshuffle);
  moves(pack, "aten::channel_shuffle(Tensor self, SymInt groups) -> Tensor", channel_shuffle);
  moves(pack, "aten::native_channel_shuffle(Tensor self, SymInt groups) -> Tensor", channel_shuffle);
}

}  // namespace opweave::opset9::rearranging_rules

// Views that cut a tensor into pieces.
#include "plugins/common/moving.hpp"

namespace opweave::opset9::splitting_rules {
namespace {

using namespace common;

/// Where the number of pieces depends on a dynamic size, the program was captured with one number, and relies on it.
std::int64_t captured_count(Context& cx, SymInt count) {
  constexpr std::int64_t most = 1 << 20;
  if (count.known() && (*count < 0 || *count > most)) decline("cannot make " + std::to_string(*count) + " pieces");
  if (count.known()) return *count;
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  if (!results.is_container() || results.size() != 1 || !results[0].is_container()) {
    decline("needs a number of pieces that is known at export");
  }
  return static_cast<std::int64_t>(results[0].size());
}

void require_pieces(Context& cx, SymInt a, const char* relation, SymInt b, std::int64_t count) {
  cx.require(Arg::tuple({relation, a, b}), "the program was captured with " + std::to_string(count) + " pieces here");
}

std::int64_t piece_count(Context& cx, SymInt count) {
  const std::int64_t captured = captured_count(cx, count);
  require_pieces(cx, count, "==", captured, captured);
  return captured;
}

Values split_with_sizes(Context& cx, Value x, const Sizes& sizes, std::int64_t dim) {
  return weave::split(cx, x, dim, sizes);
}

/// The last piece takes what is left. Where the count needs a check, that may be negative, on which onnxruntime's Split
/// crashes if it runs before the check.
Values split_evenly(Context& cx, Value x, SymInt size, std::int64_t count, std::int64_t dim, bool may_run_out) {
  Sizes sizes(std::max<std::int64_t>(count, 1) - 1, size);
  const SymInt rest = x.size(dim) - size * std::ssize(sizes);
  sizes.push_back(may_run_out ? max(rest, 0) : rest);
  return weave::split(cx, x, dim, sizes);
}

Values split(Context& cx, Value x, SymInt size, std::int64_t dim) {
  if (x.size(dim).is(0)) return {x};
  const SymInt count = ceil_div(x.size(dim), max(size, 1));
  cx.compares(count, "==", captured_count(cx, count));
  return split_evenly(cx, x, size, piece_count(cx, max(count, 1)), dim, true);
}

/// Each piece but the last has the length divided by `chunks`, rounded up, so there may be fewer than `chunks`.
Values chunk(Context& cx, Value x, std::int64_t chunks, std::int64_t dim) {
  const SymInt length = x.size(dim);
  const SymInt size = ceil_div(length, chunks);
  if (chunks == 1 || (size * chunks).same_as(length))
    return split_evenly(cx, x, size, captured_count(cx, chunks), dim, false);
  const std::int64_t count = captured_count(cx, ceil_div(length, size));
  // An empty tensor gives all the pieces.
  require_pieces(cx, size * (count - 1), "<", count == chunks ? max(length, 1) : length, count);
  if (count < chunks) require_pieces(cx, length, "<=", size * count, count);
  return split_evenly(cx, x, size, count, dim, count > 2);
}

Values split_into_sections(Context& cx, Value x, SymInt sections, std::int64_t dim) {
  const std::int64_t count = piece_count(cx, sections);
  Sizes sizes;
  for (std::int64_t i = 0; i < count; ++i) {
    cx.compares(i, "<", x.size(dim) % count);
    sizes.push_back((x.size(dim) + (count - 1 - i)) / count);
  }
  return weave::split(cx, x, dim, sizes);
}

Values split_at(Context& cx, Value x, Sizes cuts, std::int64_t dim) {
  cuts.insert(cuts.begin(), 0);
  cuts.emplace_back(weave::to_end);
  Values pieces;
  for (std::size_t i = 1; i < cuts.size(); ++i)
    pieces.push_back(cx.call("aten::slice.Tensor", {x, dim, cuts[i - 1], cuts[i]}));
  return pieces;
}

Values unbind(Context& cx, Value x, std::int64_t dim) {
  Values pieces;
  const std::int64_t count = piece_count(cx, x.size(dim));
  for (std::int64_t i = 0; i < count; ++i) pieces.push_back(pick(cx, x, dim, cx.tensor(i)));
  return pieces;
}

Values split_by_tensor(Context& cx, Value x, Value cuts, std::int64_t dim) {
  if (cuts.rank() == 0) return split_into_sections(cx, x, cx.to_size(cuts), dim);
  return split_at(cx, x, entries(cx, cuts), dim);
}

/// vsplit, hsplit or dsplit. A vector is split along the axis that it has.
void add_split_along(Pack& pack, std::int64_t axis, const char* by_sections, const char* by_cuts) {
  moves(pack, by_sections, [axis](Context& cx, Value x, SymInt sections) {
    return split_into_sections(cx, x, sections, x.rank() == 1 ? 0 : axis);
  });
  moves(pack, by_cuts,
        [axis](Context& cx, Value x, const Sizes& cuts) { return split_at(cx, x, cuts, x.rank() == 1 ? 0 : axis); });
}

}  // namespace

void add_to(Pack& pack) {
  view_and_copy(pack, "aten::split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
                "aten::split_copy.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]", split);
  view_and_copy(pack, "aten::split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
                "aten::split_with_sizes_copy(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]",
                split_with_sizes);
  view_and_copy(pack, "aten::unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]",
                "aten::unbind_copy.int(Tensor self, int dim=0) -> Tensor[]", unbind);
  moves(pack, "aten::split(Tensor(a -> *) self, int[] split_sizes, int dim=0) -> Tensor(a)[]", split_with_sizes);
  moves(pack, "aten::split.sizes(Tensor(a -> *) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]",
        split_with_sizes);
  moves(pack, "aten::chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]", chunk);
  moves(pack, "aten::unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]", split)
      .aliases_if(always_aliases);
  moves(pack, "aten::unsafe_split_with_sizes(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]",
        split_with_sizes)
      .aliases_if(always_aliases);
  moves(pack, "aten::unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]", chunk).aliases_if(always_aliases);
  moves(pack, "aten::tensor_split.sections(Tensor(a -> *) self, SymInt sections, int dim=0) -> Tensor(a)[]",
        split_into_sections);
  moves(pack, "aten::tensor_split.indices(Tensor(a -> *) self, SymInt[] indices, int dim=0) -> Tensor(a)[]", split_at);
  moves(pack,
        "aten::tensor_split.tensor_indices_or_sections(Tensor(a -> *) self, Tensor tensor_indices_or_sections, int "
        "dim=0) -> Tensor(a)[]",
        split_by_tensor);
  add_split_along(pack, 0, "aten::vsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]",
                  "aten::vsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]");
  add_split_along(pack, 1, "aten::hsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]",
                  "aten::hsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]");
  add_split_along(pack, 2, "aten::dsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]",
                  "aten::dsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]");
}

}  // namespace opweave::opset9::splitting_rules

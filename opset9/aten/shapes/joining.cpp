// Operators that make one tensor of several.
#include "plugins/common/moving.hpp"

namespace opweave::opset9::joining_rules {
namespace {

using namespace common;

/// Unlike in arithmetic, a tensor of rank 0 has a full say.
Values in_common_dtype(Context& cx, Values tensors) {
  if (tensors.empty()) decline("needs at least one tensor");
  DType dtype = tensors.front().dtype();
  for (const Value& x : tensors) dtype = promote(dtype, x.dtype());
  for (Value& x : tensors) x = cx.cast(x, dtype);
  return tensors;
}

Value cat(Context& cx, const Values& tensors, std::int64_t dim) {
  Values parts = in_common_dtype(cx, tensors);
  const Value first = parts.front();
  // A tensor of shape [0] may stand among tensors of any shape.
  std::erase_if(parts, [](Value x) { return x.has_rank() && same(x.shape(), {0}); });
  return parts.empty() ? first : weave::concat(cx, parts, dim);
}

Value stack(Context& cx, Values tensors, std::int64_t dim) {
  for (Value& x : tensors) x = weave::unsqueeze(cx, x, {dim});
  return weave::concat(cx, in_common_dtype(cx, tensors), dim);
}

Value hstack(Context& cx, Values tensors) {
  for (Value& x : tensors) x = at_least_1d(cx, x);
  return cat(cx, tensors, !tensors.empty() && tensors.front().rank() == 1 ? 0 : 1);
}

Value vstack(Context& cx, const Values& tensors) {
  return cat(cx, cx.call<Values>("aten::atleast_2d.Sequence", {Arg(tensors)}), 0);
}

Value dstack(Context& cx, const Values& tensors) {
  return cat(cx, cx.call<Values>("aten::atleast_3d.Sequence", {Arg(tensors)}), 2);
}

Value column_stack(Context& cx, Values tensors) {
  for (Value& x : tensors) x = weave::unsqueeze(cx, x, count_up(x.rank(), 2));
  return cat(cx, tensors, 1);
}

Value block_diag(Context& cx, const Values& tensors) {
  Values rows = in_common_dtype(cx, tensors);
  SymInt before = 0;
  SymInt after = 0;
  for (const Value& block : rows) after = after + block.size(-1);
  for (Value& block : rows) {
    const SymInt width = block.size(-1);
    after = after - width;
    block = weave::pad(cx, with_rank(cx, block, 2), {0, before}, {0, after});
    before = before + width;
  }
  return weave::concat(cx, rows, 0);
}

Value cartesian_prod(Context& cx, const Values& vectors) {
  if (vectors.size() == 1) return vectors.front();
  const Value grid = stack(cx, cx.call<Values>("aten::meshgrid", {Arg(vectors)}), -1);
  return weave::reshape(cx, grid, {-1, std::ssize(vectors)});
}

/// With one tensor, PyTorch returns that very tensor.
bool cartesian_prod_aliases(Context& cx, const Arg& vectors) {
  return vectors.size() == 1 && aliases_some_input(cx, {});
}

Value combinations(Context& cx, Value x, std::int64_t count, bool with_replacement) {
  constexpr std::int64_t most = 64;  // PyTorch's limit on the rank of the grid that it builds
  if (count < 0 || count > most) decline("cannot combine " + std::to_string(count) + " elements");
  if (count == 0) return weave::full(cx, {0}, 0, x.dtype());
  const Value places = weave::iota(cx, x.size(0));
  Value ascending = weave::full(cx, Sizes(count, x.size(0)), true, boolean);
  for (std::int64_t i = 1; i < count; ++i) {
    const Value next = with_replacement ? places + 1 : places;
    ascending = ascending & (along(cx, places, i - 1, count) < along(cx, next, i, count));
  }
  return pick(cx, x, 0, weave::permute(cx, nonzero_rows(cx, ascending), {1, 0}));
}

Value chunk_cat(Context& cx, Values tensors, std::int64_t dim, std::int64_t chunks) {
  for (Value& x : tensors) {
    const std::int64_t axis = x.axis(dim);
    Sizes after(x.rank(), 0);
    after[axis] = -x.size(axis) % chunks;
    const Sizes shape = x.shape();
    const SymInt row = ceil_div(shape[axis], chunks) * product(part(shape, axis + 1));
    x = weave::reshape(cx, weave::pad(cx, x, Sizes(x.rank(), 0), after), joined(part(shape, 0, axis), {chunks, row}));
  }
  return cat(cx, tensors, -1);
}

Value pad_sequence(Context& cx, Values sequences, bool batch_first, const Scalar& value, std::string_view side) {
  SymInt longest = 0;
  for (const Value& x : sequences) longest = max(longest, x.size(0));
  for (Value& x : sequences) {
    const Sizes none(x.rank(), 0);
    const Sizes missing = joined({longest - x.size(0)}, part(none, 1));
    const bool left = side == "left";
    x = weave::pad(cx, cx.cast(x, sequences.front().dtype()), left ? missing : none, left ? none : missing, "constant",
                   value);
  }
  return stack(cx, sequences, batch_first ? 0 : 1);
}

}  // namespace

void add_to(Pack& pack) {
  for (const char* schema :
       {"aten::cat(Tensor[] tensors, int dim=0) -> Tensor", "aten::concat(Tensor[] tensors, int dim=0) -> Tensor",
        "aten::concatenate(Tensor[] tensors, int dim=0) -> Tensor"})
    moves(pack, schema, cat);
  moves(pack, "aten::stack(Tensor[] tensors, int dim=0) -> Tensor", stack);
  moves(pack, "aten::hstack(Tensor[] tensors) -> Tensor", hstack);
  moves(pack, "aten::vstack(Tensor[] tensors) -> Tensor", vstack);
  moves(pack, "aten::row_stack(Tensor[] tensors) -> Tensor", vstack);
  moves(pack, "aten::dstack(Tensor[] tensors) -> Tensor", dstack);
  moves(pack, "aten::column_stack(Tensor[] tensors) -> Tensor", column_stack);
  moves(pack, "aten::block_diag(Tensor[] tensors) -> Tensor", block_diag);
  moves(pack, "aten::cartesian_prod(Tensor[] tensors) -> Tensor", cartesian_prod).aliases_if(cartesian_prod_aliases);
  moves(pack, "aten::combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor", combinations);
  moves(pack, "aten::_chunk_cat(Tensor[] tensors, int dim, int num_chunks) -> Tensor", chunk_cat);
  moves(pack,
        "aten::pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., str "
        "padding_side=\"right\") -> Tensor",
        pad_sequence, {0, 2});
}

}  // namespace opweave::opset9::joining_rules

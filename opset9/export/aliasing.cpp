// What the removal of writes asks about views, and the conditions under which its answers hold.
#include "plugins/common/moving.hpp"
#include "plugins/common/strides.hpp"

namespace opweave::opset9::aliasing_rules {
namespace {

using namespace common;

// Conditions

/// Only a cut along the outermost axis leaves the rest without gaps.
void require_no_gaps(Context& cx, const Arg& view, const Arg& base) {
  const Memory memory(cx.source_argument("base"));
  Ints axes = memory.order();
  std::erase_if(axes, [&](std::int64_t axis) { return memory.shape()[axis].is(1); });
  for (std::size_t i = 1; i < axes.size(); ++i) cx.require(shape_of(view)[axes[i]], "==", shape_of(base)[axes[i]]);
}

void require_copy(Context& cx, const Arg& base, const Arg& /*result*/) {
  Memory(cx.source_argument("base")).require_copy(cx, shape_of(base), Memory(cx.source_argument("result")));
}

// One of many pieces

/// After a write, the whole split is repeated for each piece that is read. With more pieces, each is cut out alone.
constexpr std::size_t most_pieces_together = 16;

/// A piece is a slice of `length` elements or, without that, one element. It lies there if the axis has `size`.
Arg piece(Context& cx, const Arg& x, std::int64_t dim, std::int64_t start, std::optional<std::int64_t> length,
          std::int64_t size) {
  cx.require(cx.call<SymInt>("aten::sym_size.int", {x, dim}), "==", size);
  return length ? cx.call<Arg>("aten::narrow", {x, dim, start, *length})
                : cx.call<Arg>("aten::select.int", {x, dim, start});
}

Arg undo_piece(Context& cx, const Arg& x, const Arg& view, std::int64_t dim, std::int64_t start,
               std::optional<std::int64_t> length, std::int64_t size) {
  cx.require(cx.call<SymInt>("aten::sym_size.int", {x, dim}), "==", size);
  return length ? cx.call<Arg>("weave::undo_narrow", {x, view, dim, start, *length})
                : cx.call<Arg>("aten::select_scatter", {x, view, dim, start});
}

/// For an operator whose last parameter is the axis, and whose pieces follow each other along it.
Arg pieces_alone(Context& cx, const AllArguments& arguments) {
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  const Arg pieces = results.size() == 1 && results[0].is_container() ? results[0] : results;
  const std::optional<Args> shape = arguments.items.front().type().shape;
  if (pieces.size() <= most_pieces_together || !shape || !arguments.items.back().is_literal()) return true;
  const std::int64_t dim = axis_of(arguments.items.back().as<std::int64_t>(), std::ssize(*shape));
  std::vector<std::optional<std::int64_t>> lengths;
  std::int64_t size = 0;
  for (const Arg& one : pieces.as<Args>()) {
    const std::optional<Args> own = one.is_none() ? std::nullopt : one.type().shape;
    const bool sliced = own && own->size() == shape->size();
    if (!own || (sliced && !(*own)[dim].is_literal())) return true;
    size += lengths.emplace_back(sliced ? std::optional((*own)[dim].as<std::int64_t>()) : std::nullopt).value_or(1);
  }
  Args views;
  std::int64_t start = 0;
  for (const std::optional<std::int64_t> length : lengths) {
    views.push_back(Arg::tuple({"weave::piece", Args{dim, start, length, size}}));
    start += length.value_or(1);
  }
  return views;
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::undo_alias(Tensor base, Tensor view, ...) -> Tensor");
  for (const char* op : {"aten::positive", "aten::resolve_conj", "aten::resolve_neg", "aten::conj_physical"})
    Operator(pack, op).inverse("weave::undo_alias");
  Operator(pack, "aten::resolve_conj").aliases_if([](Context&, const Arg& x) {
    if (is_complex(x.type().dtype))
      decline("whether it copies depends on an earlier conj(), which the program does not record");
    return true;
  });

  pack.op("aten::set_.source_Tensor(Tensor(a!) self, Tensor source) -> Tensor(a!)")
      .twin(writes_self_with("weave::share"));
  pack.op("weave::share(Tensor(a) source) -> Tensor(a)").rule(since(9), unchanged).inverse("weave::undo_share");
  pack.op("weave::undo_share(Tensor base, Tensor view) -> Tensor")
      .rule(since(9), [](Context&, const Arg& /*base*/, const Arg& view) { return view; });

  pack.op("weave::require_no_gaps(Any view, Tensor base) -> ()").rule(since(9), require_no_gaps);
  pack.op("weave::require_copy(Any base, Tensor result) -> ()").rule(since(9), require_copy);

  pack.op("weave::piece(Tensor(a) self, int dim, int start, int? length, int size) -> Tensor(a)")
      .rule(since(9), piece)
      .inverse("weave::undo_piece");
  pack.op("weave::undo_piece(Tensor base, Tensor view, int dim, int start, int? length, int size) -> Tensor")
      .rule(since(9), undo_piece);
  for (const char* op : {"aten::unbind.int", "aten::split.Tensor", "aten::split", "aten::split.sizes",
                         "aten::split_with_sizes", "aten::chunk", "aten::tensor_split.sections"})
    Operator(pack, op).aliases_if(pieces_alone);
}

}  // namespace opweave::opset9::aliasing_rules

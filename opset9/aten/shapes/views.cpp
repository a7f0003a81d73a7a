// Views that keep every element: reshapes, permutations and broadcasts.
#include "plugins/common/moving.hpp"
#include "plugins/common/strides.hpp"

namespace opweave::opset9::views_rules {
namespace {

using namespace common;

// Reshapes

/// Beside a size of 0 a -1 could be anything, and PyTorch raises an error.
void implies_no_zero_beside_rest(Context& cx, const Sizes& shape) {
  if (std::ranges::none_of(shape, [](SymInt size) { return size.is(-1); })) return;
  for (const SymInt& size : shape) cx.implies(size, "!=", 0);
}

Value reshape(Context& cx, Value x, const Sizes& shape) {
  implies_no_zero_beside_rest(cx, shape);
  return weave::reshape(cx, x, shape);
}

Value reshape_as(Context& cx, Value x, const Arg& other) { return weave::reshape(cx, x, shape_of(other)); }

Value reshape_alias(Context& cx, Value x, const Sizes& shape, const Arg& /*strides*/) { return reshape(cx, x, shape); }

Sizes merged(const Sizes& shape, std::int64_t first, std::int64_t last) {
  const std::int64_t rank = std::max<std::int64_t>(std::ssize(shape), 1);
  const std::int64_t from = axis_of(first, rank);
  const std::int64_t to = axis_of(last, rank) + 1;
  return joined(part(shape, 0, from), {product(part(shape, from, to))}, part(shape, to));
}

Value flatten_axes(Context& cx, Value x, std::int64_t first, std::int64_t last) {
  return weave::reshape(cx, x, merged(x.shape(), first, last));
}

Value unflatten(Context& cx, Value x, std::int64_t dim, const Sizes& sizes) {
  return weave::reshape(cx, x, shape_with(x, dim, resolve(sizes, x.size(dim))));
}

/// Those of the dynamic axes among `dims` that were 1 in the capture, as that of x[:, -1:] is.
Ints squeezed_in_capture(Context& cx, Value x, const Ints& dims) {
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  const bool is_recorded = results.is_container() && results.size() == 1 && !results[0].is_none();
  const std::optional<Args> shape = is_recorded ? results[0].type().shape : std::nullopt;
  if (!shape) return {};
  const auto count =
      x.rank() - std::ssize(*shape) - std::ranges::count_if(dims, [&](std::int64_t dim) { return x.size(dim).is(1); });
  if (count <= 0) return {};
  Ints dynamic = dims;
  std::erase_if(dynamic, [&](std::int64_t dim) { return x.size(dim).known(); });
  if (std::ssize(dynamic) > count) std::erase_if(dynamic, [&](std::int64_t dim) { return x.size(dim).highest() > 1; });
  if (std::ssize(dynamic) != count) decline("cannot tell which dynamic dimensions are 1; name those to squeeze");
  return dynamic;
}

Value squeeze_axes(Context& cx, Value x, Ints dims) {
  if (x.rank() == 0) return x;
  const Ints units = squeezed_in_capture(cx, x, dims);
  const auto is_dropped = [&](std::int64_t dim) { return x.size(dim).is(1) || std::ranges::count(units, dim) > 0; };
  for (const std::int64_t dim : dims) {
    // Squeeze itself fails on an empty axis.
    if (x.size(dim).known() || (is_dropped(dim) && x.size(dim).highest() <= 1)) continue;
    cx.require(
        Arg::tuple({is_dropped(dim) ? "==" : "!=", x.size(dim), 1}),
        "squeeze drops dimension " + std::to_string(dim) +
            " only at a size of 1, and an ONNX tensor has one rank; name the dimensions to squeeze, or use reshape");
  }
  std::erase_if(dims, [&](std::int64_t dim) { return !is_dropped(dim); });
  return weave::squeeze(cx, x, dims);
}

Value squeeze_axis(Context& cx, Value x, std::int64_t dim) { return squeeze_axes(cx, x, {dim}); }

Value squeeze_all(Context& cx, Value x) { return squeeze_axes(cx, x, count_up(0, x.rank())); }

Value unsqueeze(Context& cx, Value x, std::int64_t dim) { return weave::unsqueeze(cx, x, {dim}); }

Value at_least(Context& cx, Value x, std::int64_t rank) {
  if (rank == 3 && x.rank() < 3) return weave::unsqueeze(cx, with_rank(cx, x, 2), {2});
  return with_rank(cx, x, rank);
}

void add_at_least(Pack& pack, std::int64_t rank, const char* one, const char* several) {
  moves(pack, one, [rank](Context& cx, Value x) { return at_least(cx, x, rank); })
      .aliases_if(always_aliases)
      .inverse("weave::undo_reshape");
  pack.op(several).aliases_if(aliases_some_input).rule(since(9), [rank](Context& cx, Values tensors) {
    for (Value& x : tensors) x = at_least(cx, x, rank);
    return tensors;
  });
}

// Whether a reshape is a view or a copy

Sizes source_sizes(const Args& items) {
  Sizes sizes;
  for (const Arg& item : items) {
    const std::optional<SymInt> size = item.kind() == OPW_SOURCE ? item.type().value : item.as<SymInt>();
    if (!size) decline("needs to know the new sizes");
    sizes.push_back(*size);
  }
  return sizes;
}

bool reshape_aliases(Context& /*cx*/, const Arg& x, const Args& shape) {
  const Memory memory(x);
  return memory.can_view_as(resolve(source_sizes(shape), product(memory.shape())));
}

bool reshape_as_aliases(Context& /*cx*/, const Arg& x, const Arg& other) {
  return Memory(x).can_view_as(Memory(other).shape());
}

bool flatten_aliases(Context& /*cx*/, const Arg& x, std::int64_t first, std::int64_t last) {
  const Memory memory(x);
  return memory.can_view_as(merged(memory.shape(), first, last));
}

bool ravel_aliases(Context& /*cx*/, const Arg& x) { return Memory(x).is_contiguous(); }

bool contiguous_aliases(Context& /*cx*/, const Arg& x, const Arg& format) {
  const Memory memory(x);
  if (format.kind() != OPW_STRING || !format.as<std::string_view>().starts_with("channels_last")) {
    return memory.is_contiguous();
  }
  return memory.is_dense(order_moving(std::ssize(memory.shape()), {1}, {-1}));
}

void add_reshapes(Pack& pack) {
  const auto undo_reshape = [](Context& cx, const AllArguments& arguments) {
    return reshape_as(cx, arguments.items[1].as<Value>(), arguments.items[0]);
  };
  moves(pack, "weave::undo_reshape(Tensor base, Tensor view, Any? first=None, Any? second=None) -> Tensor",
        undo_reshape, {0, 1});
  const auto keeps = [&](const char* schema) { return pack.op(schema).rule(since(9), unchanged); };
  keeps("aten::alias_copy(Tensor self) -> Tensor");
  keeps("aten::detach_copy(Tensor self) -> Tensor");
  for (Operator view : {
           view_and_copy(pack, "aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)",
                         "aten::view_copy(Tensor self, SymInt[] size) -> Tensor", reshape),
           view_and_copy(pack, "aten::_reshape_alias(Tensor(a) self, SymInt[] size, SymInt[] stride) -> Tensor(a)",
                         "aten::_reshape_alias_copy(Tensor self, SymInt[] size, SymInt[] stride) -> Tensor",
                         reshape_alias),
           view_and_copy(pack, "aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)",
                         "aten::_reshape_copy(Tensor self, SymInt[] size) -> Tensor", reshape)
               .aliases_if(reshape_aliases),
           view_and_copy(pack, "aten::squeeze(Tensor(a) self) -> Tensor(a)",
                         "aten::squeeze_copy(Tensor self) -> Tensor", squeeze_all),
           view_and_copy(pack, "aten::squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)",
                         "aten::squeeze_copy.dim(Tensor self, int dim) -> Tensor", squeeze_axis),
           view_and_copy(pack, "aten::squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)",
                         "aten::squeeze_copy.dims(Tensor self, int[] dim) -> Tensor", squeeze_axes),
           view_and_copy(pack, "aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)",
                         "aten::unsqueeze_copy(Tensor self, int dim) -> Tensor", unsqueeze),
           keeps("aten::alias(Tensor(a) self) -> Tensor(a)"),
           keeps("aten::detach(Tensor(a) self) -> Tensor(a)"),
           keeps("aten::lift_fresh(Tensor(a) self) -> Tensor(a)"),
           keeps("aten::contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)")
               .aliases_if(contiguous_aliases),
           moves(pack, "aten::_unsafe_view(Tensor self, SymInt[] size) -> Tensor", reshape).aliases_if(always_aliases),
           moves(pack, "aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)", reshape_as),
           moves(pack, "aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)", reshape_as)
               .aliases_if(reshape_as_aliases),
           moves(pack, "aten::flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
                 flatten_axes)
               .aliases_if(flatten_aliases),
           moves(pack, "aten::ravel(Tensor(a) self) -> Tensor(a)", flatten).aliases_if(ravel_aliases),
           moves(pack, "aten::unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", unflatten),
       }) {
    view.inverse("weave::undo_reshape");
  }
  add_at_least(pack, 1, "aten::atleast_1d(Tensor self) -> Tensor",
               "aten::atleast_1d.Sequence(Tensor[] tensors) -> Tensor[]");
  add_at_least(pack, 2, "aten::atleast_2d(Tensor self) -> Tensor",
               "aten::atleast_2d.Sequence(Tensor[] tensors) -> Tensor[]");
  add_at_least(pack, 3, "aten::atleast_3d(Tensor self) -> Tensor",
               "aten::atleast_3d.Sequence(Tensor[] tensors) -> Tensor[]");
}

// Permutations

Value permute(Context& cx, Value x, const Ints& order) { return weave::permute(cx, x, order); }

Value move_axes(Context& cx, Value x, const Ints& from, const Ints& to) {
  return x.rank() == 0 ? x : weave::permute(cx, x, order_moving(x.rank(), from, to));
}

Value transpose(Context& cx, Value x, std::int64_t a, std::int64_t b) {
  return x.axis(a) == x.axis(b) ? x : move_axes(cx, x, {a, b}, {b, a});
}

Value transpose_matrices(Context& cx, Value x) { return x.rank() < 2 ? x : transpose(cx, x, -2, -1); }

Value reverse_axes(Context& cx, Value x) {
  Ints order = count_up(0, x.rank());
  std::ranges::reverse(order);
  return weave::permute(cx, x, order);
}

/// The inverse of a view that undoes itself.
template <class... Parameters>
Callback once_more(Value (*view)(Context&, Value, Parameters...)) {
  return [view](Context& cx, Value /*base*/, Value x, Parameters... parameters) { return view(cx, x, parameters...); };
}

Value undo_permute(Context& cx, Value /*base*/, Value view, const Ints& order) {
  return weave::permute(cx, view, inverse_of(order));
}

Value undo_move(Context& cx, Value /*base*/, Value view, const Ints& from, const Ints& to) {
  return move_axes(cx, view, to, from);
}

void add_permutations(Pack& pack) {
  moves(pack, "weave::undo_permute(Tensor base, Tensor view, int[] dims) -> Tensor", undo_permute, {0, 1});
  view_and_copy(pack, "aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)",
                "aten::permute_copy(Tensor self, int[] dims) -> Tensor", permute)
      .inverse("weave::undo_permute");

  moves(pack, "weave::undo_transpose(Tensor base, Tensor view, int dim0, int dim1) -> Tensor", once_more(transpose),
        {0, 1});
  view_and_copy(pack, "aten::transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
                "aten::transpose_copy.int(Tensor self, int dim0, int dim1) -> Tensor", transpose)
      .inverse("weave::undo_transpose");
  for (const char* schema : {"aten::swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)",
                             "aten::swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)"})
    moves(pack, schema, transpose).inverse("weave::undo_transpose");

  moves(pack, "weave::undo_mT(Tensor base, Tensor view) -> Tensor", once_more(transpose_matrices), {0, 1});
  view_and_copy(pack, "aten::t(Tensor(a) self) -> Tensor(a)", "aten::t_copy(Tensor self) -> Tensor", transpose_matrices)
      .inverse("weave::undo_mT");
  moves(pack, "aten::mT(Tensor(a) self) -> Tensor(a)", transpose_matrices).inverse("weave::undo_mT");
  for (const char* schema : {"aten::mH(Tensor(a) self) -> Tensor(a)", "aten::matrix_H(Tensor(a) self) -> Tensor(a)",
                             "aten::adjoint(Tensor(a) self) -> Tensor(a)"}) {
    pack.op(schema).rule(since(9), transpose_matrices).inverse("weave::undo_mH");
  }

  moves(pack, "weave::undo_T(Tensor base, Tensor view) -> Tensor", once_more(reverse_axes), {0, 1});
  moves(pack, "aten::numpy_T(Tensor(a) self) -> Tensor(a)", reverse_axes).inverse("weave::undo_T");

  moves(pack, "weave::undo_movedim(Tensor base, Tensor view, int[1] source, int[1] destination) -> Tensor", undo_move,
        {0, 1});
  for (const char* schema : {"aten::movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
                             "aten::moveaxis.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)"}) {
    moves(pack, schema, move_axes).inverse("weave::undo_movedim");
  }
  for (const char* schema : {"aten::movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)",
                             "aten::moveaxis.int(Tensor(a) self, int source, int destination) -> Tensor(a)"}) {
    moves(pack, schema, weave::move_axis).inverse("weave::undo_movedim");
  }
}

// Broadcasts

Value broadcast_to(Context& cx, Value x, Sizes shape) {
  for (std::int64_t i = 0; i < std::ssize(shape); ++i) {
    if (shape[i].is(-1)) shape[i] = x.size(i - std::ssize(shape));
  }
  return fit(cx, x, shape);
}

Value expand(Context& cx, Value x, const Sizes& shape, bool /*implicit*/) { return broadcast_to(cx, x, shape); }

Value expand_as(Context& cx, Value x, const Arg& other) { return fit(cx, x, shape_of(other)); }

Values broadcast_tensors(Context& cx, Values tensors) {
  Sizes shape;
  for (const Value& x : tensors) shape = broadcast(shape, x.shape());
  for (Value& x : tensors) x = fit(cx, x, shape);
  return tensors;
}

Values meshgrid(Context& cx, Values vectors, std::optional<std::string_view> indexing) {
  const bool swapped = indexing == "xy" && vectors.size() > 1;
  if (swapped) std::swap(vectors[0], vectors[1]);
  for (std::int64_t i = 0; i < std::ssize(vectors); ++i) {
    vectors[i] = along(cx, at_least_1d(cx, vectors[i]), i, std::ssize(vectors));
  }
  Values grids = broadcast_tensors(cx, vectors);
  if (swapped) std::swap(grids[0], grids[1]);
  return grids;
}

void add_broadcasts(Pack& pack) {
  view_and_copy(pack, "aten::expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)",
                "aten::expand_copy(Tensor self, SymInt[] size, *, bool implicit=False) -> Tensor", expand);
  moves(pack, "aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)", expand_as);
  moves(pack, "aten::broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", broadcast_to);
  pack.op("aten::broadcast_tensors(Tensor[] tensors) -> Tensor[]")
      .rule(since(9), broadcast_tensors)
      .aliases_if(aliases_some_input);
  moves(pack, "aten::meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]", meshgrid)
      .aliases_if(aliases_some_input);
  moves(pack, "aten::meshgrid(Tensor[] tensors) -> Tensor[]", [](Context& cx, const Values& vectors) {
    return meshgrid(cx, vectors, "ij");
  }).aliases_if(aliases_some_input);
}

}  // namespace

void add_to(Pack& pack) {
  add_reshapes(pack);
  add_permutations(pack);
  add_broadcasts(pack);
}

}  // namespace opweave::opset9::views_rules

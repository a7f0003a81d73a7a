// Sparse tensors that a program makes and uses up. ONNX has no operators for them, so they are held dense, and a
// product with one is computed from its entries.
#include "opset9/formulas/scatter.hpp"
#include "plugins/common/moving.hpp"
#include "plugins/common/producer.hpp"

namespace opweave::opset9::sparse_rules {
namespace {

using namespace common;
using namespace scatter_formulas;

Verdict follow_sparse(const Reader& reader) {
  if (is_one_of(reader.op, {"aten::coalesce", "aten::_coalesce", "aten::t", "aten::transpose", "aten::permute",
                            "aten::clone", "aten::detach", "aten::to", "aten::_to_copy", "aten::neg"})) {
    return Verdict::passes_on;
  }
  if (is_one_of(reader.op, {"aten::add", "aten::sub"})) return reader.marked > 1 ? Verdict::passes_on : Verdict::ends;
  const bool gives_dense = is_one_of(
      reader.op, {"aten::to_dense", "aten::_to_dense", "aten::mm", "aten::mv", "aten::matmul", "aten::addmm",
                  "aten::_sparse_mm", "aten::_sparse_addmm", "aten::sym_size", "aten::_assert_tensor_metadata"});
  return gives_dense && reader.marked == 1 ? Verdict::ends : Verdict::fails;
}

void require_dense_use(Context& cx) {
  if (!holds_for_readers(cx, {0}, follow_sparse)) {
    decline("a sparse tensor can only be added, transposed or multiplied by a dense matrix; call to_dense() first");
  }
}

/// Entries with equal coordinates add up.
Value dense_from(Context& cx, Value indices, Value values, const Sizes& shape) {
  require_dense_use(cx);
  const Value zeros = weave::full(cx, shape, 0, values.dtype());
  return weave::scatter_nd(cx, zeros, weave::move_axis(cx, cx.cast(indices, i64), 0, 1), values, "add");
}

Arg made_sparse(Context& cx, const AllArguments& arguments) {
  require_dense_use(cx);
  return arguments.items.front();
}

Arg to_dense(Context& cx, const Arg& x, const Arg& dtype, const Arg& /*masked_grad*/) {
  return dtype.is_none() ? x : cx.call<Arg>("aten::to.dtype", {x, dtype});
}

/// `to_dense` returns a dense tensor itself. A sparse one is recorded with strides of 0.
bool is_dense_already(Context& /*cx*/, const AllArguments& arguments) {
  const std::optional<Args> strides = arguments.items.front().type().strides;
  if (!strides || !std::ranges::all_of(*strides, [](const Arg& stride) { return stride.is(0); }))
    decline("it copies only if the tensor was sparse");
  return false;
}

bool shares_entries(Context& /*cx*/, const AllArguments& /*arguments*/) { decline("it may keep the tensors it got"); }

// Products

/// The sparse matrix times `dense`, where `turned` says that it is transposed first.
Value product_by_entries(Context& cx, Value indices, Value values, const Sizes& shape, bool turned, Value dense) {
  if (shape.size() != 2 || values.rank() != 1 || dense.rank() > 2) decline("needs a matrix of numbers");
  const auto coordinates = [&](bool column) {
    return pick(cx, cx.cast(indices, i64), 0, cx.tensor(column != turned ? 1 : 0));
  };
  const Value terms =
      pick(cx, dense, 0, coordinates(true)) * along(cx, cx.cast(values, dense.dtype()), 0, dense.rank());
  return sum_at(cx, terms, 0, coordinates(false), shape[turned ? 1 : 0]);
}

Arg match_product(Context& cx, Arg matrix, const Arg& dense) {
  for (bool turned = false;;) {
    const auto [op, args, result] = Producer(cx, matrix);
    if (op == "aten::sparse_coo_tensor.indices_size") {
      return Arg::tuple({"weave::sparse_mm", Args{args[0], args[1], args[2], turned, dense}});
    }
    if (op == "aten::_sparse_coo_tensor_with_dims_and_tensors") {
      return Arg::tuple({"weave::sparse_mm", Args{args[3], args[4], args[2], turned, dense}});
    }
    const bool turns = op == "aten::t" || (op == "aten::permute" && args[1].same_as(Ints{1, 0}));
    if (!turns && op != "aten::coalesce" && op != "aten::_coalesce") return {};
    turned = turned != turns;
    matrix = args[0];
  }
}

}  // namespace

void add_to(Pack& pack) {
  const std::string placed = "*, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=";
  const auto in_dtype = [](Context& cx, const Arg& values, const Arg& dtype) {
    return cx.cast(values.as<Value>(), dtype.value_or(values.type().dtype));
  };
  pack.op("aten::sparse_coo_tensor.indices_size(Tensor indices, Tensor values, int[] size, " + placed +
          "None, bool? is_coalesced=None) -> Tensor")
      .aliases_if(shares_entries)
      .rule(since(9), [=](Context& cx, const AllArguments& arguments) {
        const Args& args = arguments.items;
        return dense_from(cx, args[0].as<Value>(), in_dtype(cx, args[1], args[3]), args[2].as<Sizes>());
      });
  pack.op("aten::_sparse_coo_tensor_with_dims_and_tensors(int sparse_dim, int dense_dim, SymInt[] size, "
          "Tensor indices, Tensor values, " +
          placed + "False, bool? is_coalesced=None) -> Tensor")
      .aliases_if(shares_entries)
      .rule(since(9), [=](Context& cx, const AllArguments& arguments) {
        const Args& args = arguments.items;
        return dense_from(cx, args[3].as<Value>(), in_dtype(cx, args[4], args[5]), args[2].as<Sizes>());
      });
  for (const std::string name : {"aten::to_sparse", "aten::_to_sparse"}) {
    pack.op(name + "(Tensor self, *, Layout? layout=None, int[2]? blocksize=None, int? dense_dim=None) -> Tensor")
        .rule(since(9), made_sparse);
  }
  pack.op("aten::coalesce(Tensor(a) self) -> Tensor(a)").aliases_if(shares_entries).rule(since(9), unchanged);
  pack.op("aten::_coalesce(Tensor self) -> Tensor").rule(since(9), unchanged);
  pack.op("aten::to_dense(Tensor self, ScalarType? dtype=None, *, bool? masked_grad=None) -> Tensor")
      .aliases_if(is_dense_already)
      .rule(since(9), to_dense);
  pack.op("aten::_to_dense(Tensor self, ScalarType? dtype=None, bool? masked_grad=None) -> Tensor")
      .rule(since(9), to_dense);

  pack.op("aten::_sparse_mm(Tensor sparse, Tensor dense) -> Tensor").rule(since(9), [](Context& cx, Value a, Value b) {
    return cx.call("aten::mm", {a, b});
  });
  pack.op("aten::_sparse_addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor")
      .rule(since(9),
            [](Context& cx, const AllArguments& arguments) { return cx.call("aten::addmm", arguments.items); });
  pack.op("weave::sparse_mm(Tensor indices, Tensor values, SymInt[] size, bool turned, Tensor dense) -> Tensor")
      .rule(since(9), product_by_entries);
  for (const char* op : {"aten::_sparse_mm", "aten::mm", "aten::mv", "aten::matmul"}) pack.pattern(op, match_product);
  pack.pattern("aten::_sparse_addmm",
               [](Context& cx, const Arg& /*x*/, const Arg& a, const Arg& b, const Scalar& beta, const Scalar& alpha) {
                 return beta.is(0) && alpha.is(1) ? match_product(cx, a, b) : Arg();
               });
}

}  // namespace opweave::opset9::sparse_rules

// torch.vmap, which a program records as what it does to one item of the batch.
//
// A batched tensor has one leading axis for each vmap around it that it varies in. The common operators are applied to
// all items at once, and any other in a Loop over the items.
#include "plugins/common/dependents.hpp"
#include "plugins/common/moving.hpp"
#include "plugins/common/subgraphs.hpp"

namespace opweave::opset9::vmap_rules {
namespace {

using namespace common;

Arg reshaped(Context& cx, const Arg& x, const Sizes& shape) { return cx.call<Arg>("aten::_unsafe_view", {x, shape}); }
Arg expanded(Context& cx, const Arg& x, const Sizes& shape) { return cx.call<Arg>("aten::expand", {x, shape}); }

Arg with_units(Context& cx, Arg x, std::int64_t axis, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) x = cx.call<Arg>("aten::unsqueeze", {x, axis});
  return x;
}

bool is_tensor(const Arg& x) { return x.kind() == OPW_TENSOR || is_complex_tensor(x); }

/// One node with its batched operands. In its arguments, {"operand": i} stands for one of those.
class Call {
 public:
  Call(Context& cx, std::string op, Args arguments, Args operands, const std::vector<Ints>& missing)
      : cx_(cx), op_(std::move(op)), arguments_(std::move(arguments)), operands_(std::move(operands)) {
    axes_ = missing.front().size();
    batch_.resize(axes_);
    for (std::size_t i = operands_.size(); i-- > 0;) {
      for (std::int64_t axis = 0; axis < axes_; ++axis) {
        if (missing[i][axis] != 0) operands_[i] = with_units(cx, operands_[i], axis, 1);
        if (missing[i][axis] == 0) batch_[axis] = shape_of(operands_[i])[axis];
      }
    }
  }

  /// Declines if the operator has no form for a whole batch.
  Args at_once() {
    if (arguments_.empty()) decline("needs the operator's schema");
    const Arg result = apply(std::string_view(op_).substr(0, op_.find('.')));
    Args results;
    for (const Arg& one : result.is_container() ? result.as<Args>() : Args{result}) results.push_back(whole(one));
    return results;
  }

  Args item_by_item(const Arg& body) {
    Args lists;
    for (const Arg& x : operands_) lists.push_back(reshaped(cx_, whole(x), joined({product(batch_)}, item_shape(x))));
    std::vector<bool> given;
    const Args stacked = loop(cx_, product(batch_), true, {}, [&](Value iteration, const Args&) {
      Args items;
      for (const Arg& list : lists)
        items.push_back(cx_.call<Arg>("aten::select.int", {list, 0, cx_.to_size(iteration)}));
      Args outputs = cx_.lower(body, items);
      for (const Arg& output : outputs) given.push_back(!output.is_none());
      std::erase_if(outputs, [](const Arg& output) { return output.is_none(); });
      return Iteration{{}, {}, outputs};
    });
    Args results;
    auto next = stacked.begin();
    for (const bool is_given : given) {
      results.push_back(is_given ? reshaped(cx_, *next, joined(batch_, part(shape_of(*next), 1))) : Arg());
      next += is_given ? 1 : 0;
    }
    return results;
  }

  /// For an operator that reads no element.
  Args on_any_item(const Arg& body) {
    Args items;
    for (const Arg& x : operands_) items.push_back(cx_.call<Arg>("aten::new_zeros", {x, item_shape(x)}));
    Args results = cx_.lower(body, items);
    for (Arg& result : results) {
      if (is_tensor(result)) result = expanded(cx_, result, joined(batch_, shape_of(result)));
    }
    return results;
  }

 private:
  static bool is_batched(const Arg& argument) { return argument.kind() == OPW_DICT; }
  static bool holds_batched(const Arg& argument) {
    return is_batched(argument) || (argument.is_container() && std::ranges::any_of(argument.as<Args>(), holds_batched));
  }
  [[nodiscard]] Arg value_of(const Arg& argument) const {
    return is_batched(argument) ? operands_.at(argument.find("operand").as<std::size_t>()) : argument;
  }
  [[nodiscard]] Sizes item_shape(const Arg& x) const { return part(shape_of(x), axes_); }
  [[nodiscard]] Arg whole(const Arg& x) const { return expanded(cx_, x, joined(batch_, item_shape(x))); }
  [[nodiscard]] std::int64_t item_rank(const Arg& argument) const {
    if (is_batched(argument)) return std::ssize(item_shape(value_of(argument)));
    return is_tensor(argument) ? std::ssize(shape_of(argument)) : 0;
  }
  [[nodiscard]] Arg run(const Args& arguments) const { return cx_.call<Arg>(op_.c_str(), arguments); }

  /// The values, with the items of batched ones at one rank, so that all broadcast as their items do.
  [[nodiscard]] Args aligned(Args arguments) const {
    std::int64_t rank = 0;
    for (const Arg& argument : arguments) rank = std::max(rank, item_rank(argument));
    for (Arg& argument : arguments) {
      if (is_batched(argument)) argument = with_units(cx_, value_of(argument), axes_, rank - item_rank(argument));
      if (holds_batched(argument)) decline("takes no list of batched tensors");
    }
    return arguments;
  }

  /// The values, if the first argument is the only one that is batched.
  [[nodiscard]] Args with_first() const {
    if (!is_batched(arguments_[0]) || std::ranges::count_if(arguments_, holds_batched) > 1)
      decline("takes only its first argument in a batch");
    Args arguments = arguments_;
    arguments[0] = value_of(arguments[0]);
    return arguments;
  }

  /// An item of rank 0 yields to a narrower dtype of its own kind, and its batch would not.
  [[nodiscard]] Arg pointwise() const {
    for (const Arg& number : arguments_) {
      if (!is_batched(number) || item_rank(number) > 0) continue;
      const DType own = real_of(value_of(number).type().dtype);
      for (const Arg& other : arguments_) {
        const DType dtype = is_tensor(value_of(other)) ? real_of(value_of(other).type().dtype) : own;
        if (dtype != own && is_floating(dtype) == is_floating(own) && is_integer(dtype) == is_integer(own))
          decline("the batch would promote in another way than its items");
      }
    }
    return run(aligned(arguments_));
  }

  [[nodiscard]] Arg shifted(const Arg& dim) const {
    if (!dim.is_container()) return dim.as<std::int64_t>() + (dim.as<std::int64_t>() < 0 ? 0 : axes_);
    Args dims;
    for (const Arg& one : dim.as<Args>()) dims.push_back(shifted(one));
    return dims;
  }

  /// The arguments at `positions` name axes. For a reduction, none or an empty list names all.
  [[nodiscard]] Arg along_axes(std::initializer_list<std::size_t> positions, bool reduces = false) const {
    Args arguments = with_first();
    const std::int64_t rank = item_rank(arguments_[0]);
    if (rank == 0 && op_ != "aten::unsqueeze") decline("needs items that have an axis");
    for (const std::size_t position : positions) {
      if (position >= arguments.size()) decline("is not for this overload");
      Arg& dim = arguments[position];
      if (reduces && (dim.is_none() || (dim.is_container() && dim.size() == 0))) dim = count_up(0, rank);
      dim = shifted(dim);
    }
    return run(arguments);
  }

  [[nodiscard]] Arg joining() const {
    Args parts;
    for (const Arg& x : arguments_[0].as<Args>()) {
      if (item_rank(x) != item_rank(arguments_[0][0])) decline("needs tensors of one rank");
      parts.push_back(is_batched(x) ? whole(value_of(x)) : expanded(cx_, x, joined(batch_, shape_of(x))));
    }
    return run({parts, shifted(arguments_[1])});
  }

  /// A vector is a row on the left, and a column on the right.
  [[nodiscard]] Arg matrix_product() const {
    Args sides{arguments_[0], arguments_[1]};
    const std::int64_t rank = std::max<std::int64_t>({item_rank(sides[0]), item_rank(sides[1]), 2});
    Ints added;
    for (const std::int64_t side : {0, 1}) {
      const Arg given = sides[side];
      const std::int64_t vector = item_rank(given) == 1 ? 1 : 0;
      sides[side] = with_units(cx_, value_of(given), side - 2, vector);
      if (is_batched(given)) sides[side] = with_units(cx_, sides[side], axes_, rank - item_rank(given) - vector);
      if (vector != 0) added.push_back(side - 2);
    }
    Arg result = cx_.call<Arg>("aten::matmul", sides);
    for (const std::int64_t axis : added) result = cx_.call<Arg>("aten::squeeze.dim", {result, axis});
    return result;
  }

  /// Batched indices into the leading axes of a tensor that is not batched.
  [[nodiscard]] Arg lookup() const {
    const auto indices = arguments_[1].as<Args>();
    const auto is_integers = [&](const Arg& index) { return !index.is_none() && value_of(index).type().dtype == i64; };
    if (is_batched(arguments_[0]) || !std::ranges::all_of(indices, is_integers)) decline("takes only leading indices");
    return run({arguments_[0], aligned(indices)});
  }

  [[nodiscard]] Arg apply(std::string_view name) const;

  Context& cx_;
  std::string op_;
  Args arguments_;
  Args operands_;  ///< each with all axes of the batch, of size 1 where it does not vary
  std::int64_t axes_;
  Sizes batch_;
};

bool is_pointwise(std::string_view name) {
  // clang-format off
  return is_one_of(name, {
      "aten::abs", "aten::acos", "aten::add", "aten::addcdiv", "aten::addcmul", "aten::alias", "aten::angle",
      "aten::asin", "aten::atan", "aten::atan2", "aten::bitwise_and", "aten::bitwise_not", "aten::bitwise_or",
      "aten::bitwise_xor", "aten::ceil", "aten::clamp", "aten::clamp_max", "aten::clamp_min", "aten::clone",
      "aten::complex", "aten::conj", "aten::contiguous", "aten::cos", "aten::cosh", "aten::detach", "aten::div",
      "aten::elu", "aten::eq", "aten::erf", "aten::exp", "aten::exp2", "aten::expm1", "aten::floor",
      "aten::floor_divide", "aten::fmod", "aten::ge", "aten::gelu", "aten::gt", "aten::hardtanh", "aten::hypot",
      "aten::imag", "aten::isfinite", "aten::isinf", "aten::isnan", "aten::le", "aten::leaky_relu", "aten::lerp",
      "aten::log", "aten::log10", "aten::log1p", "aten::log2", "aten::logaddexp", "aten::logical_and",
      "aten::logical_not", "aten::logical_or", "aten::logical_xor", "aten::lt", "aten::masked_fill", "aten::maximum",
      "aten::minimum", "aten::mul", "aten::ne", "aten::neg", "aten::polar", "aten::pow", "aten::real",
      "aten::reciprocal", "aten::relu", "aten::remainder", "aten::round", "aten::rsqrt", "aten::rsub", "aten::sigmoid",
      "aten::sign", "aten::silu", "aten::sin", "aten::sinh", "aten::softplus", "aten::sqrt", "aten::square",
      "aten::sub", "aten::tan", "aten::tanh", "aten::trunc", "aten::_to_copy", "aten::__and__", "aten::__or__",
      "aten::__xor__", "weave::assign"});
  // clang-format on
}

Arg Call::apply(std::string_view name) const {
  if (is_pointwise(name) || (name == "aten::where" && arguments_.size() == 3)) return pointwise();
  if (is_one_of(name, {"aten::matmul", "aten::mm", "aten::bmm", "aten::mv", "aten::dot"}) && arguments_.size() == 2)
    return matrix_product();
  if (name == "aten::cat" || name == "aten::stack") return joining();
  if (op_ == "aten::index.Tensor") return lookup();
  if (name == "aten::embedding" && !is_batched(arguments_[0])) return run({arguments_[0], value_of(arguments_[1])});
  if (is_one_of(name, {"aten::to", "aten::linear", "aten::layer_norm", "aten::rms_norm", "aten::tril", "aten::triu",
                       "aten::mT", "aten::linalg_inv", "aten::linalg_det", "aten::linalg_cholesky"})) {
    return run(with_first());
  }
  if (is_one_of(op_, {"aten::view", "aten::reshape", "aten::_unsafe_view"})) {
    const Args args = with_first();
    const Sizes shape = resolve(args[1].as<Sizes>(), product(item_shape(args[0])));
    return reshaped(cx_, args[0], joined(batch_, shape));
  }
  if (op_ == "aten::expand") {
    const auto shape = arguments_[1].as<Sizes>();
    return expanded(cx_, with_units(cx_, with_first()[0], axes_, std::ssize(shape) - item_rank(arguments_[0])),
                    joined(batch_, shape));
  }
  if (op_ == "aten::permute") {
    return run({with_first()[0], joined(count_up(0, axes_), shifted(arguments_[1]).as<Ints>())});
  }
  if ((op_ == "aten::sum" || op_ == "aten::mean") && item_rank(arguments_[0]) > 0) {
    return cx_.call<Arg>(op_ == "aten::sum" ? "aten::sum.dim_IntList" : "aten::mean.dim",
                         {with_first()[0], count_up(axes_, axes_ + item_rank(arguments_[0])), false, arguments_[1]});
  }
  if (is_one_of(op_, {"aten::sum.dim_IntList", "aten::mean.dim", "aten::amax", "aten::amin", "aten::logsumexp",
                      "aten::var.correction", "aten::std.correction"})) {
    return along_axes({1}, true);
  }
  if (op_ == "aten::linalg_vector_norm") return along_axes({2}, true);
  if (op_ == "aten::transpose.int" || op_ == "aten::flatten.using_ints") return along_axes({1, 2});
  if (is_one_of(op_, {"aten::unsqueeze", "aten::select.int", "aten::slice.Tensor", "aten::narrow", "aten::flip",
                      "aten::softmax.int", "aten::log_softmax.int", "aten::cumsum", "aten::cumprod", "aten::max.dim",
                      "aten::min.dim", "aten::argmax", "aten::argmin", "aten::any.dim", "aten::all.dim",
                      "aten::unbind.int", "aten::unflatten.int", "aten::index_select", "aten::sort"})) {
    return along_axes({1});
  }
  decline("has no form for a whole batch");
}

/// `missing` has, for each operand and each axis of the batch, whether the operand lacks it.
Arg batched(Context& cx, const std::string& op, const Args& arguments, const Args& operands,
            const std::vector<Ints>& missing, const Arg& body) {
  Call call(cx, op, arguments, operands, missing);
  if (ignores_elements(std::string_view(op).substr(0, op.find('.')))) return Arg::tuple(call.on_any_item(body));
  return Arg::tuple(cx.either([&] { return call.at_once(); }, [&] { return call.item_by_item(body); }));
}

/// Moves an axis or, without `from`, adds one of `size`.
Arg move_batch(Context& cx, const Arg& x, std::optional<std::int64_t> from, std::int64_t to, const Arg& size) {
  if (from) return cx.call<Arg>("aten::movedim.int", {x, *from, to});
  const Arg single = with_units(cx, x, to, 1);
  Sizes shape = shape_of(single);
  shape[axis_of(to, std::ssize(shape))] = size.as<SymInt>();
  return expanded(cx, single, shape);
}

bool may_be_view(Context& /*cx*/, const AllArguments& /*arguments*/) { decline("it is a view of a whole batch"); }

}  // namespace

void add_to(Pack& pack) {
  pack.op("functorch::_add_batch_dim(Tensor self, int batch_dim, int level) -> Tensor")
      .aliases_if(may_be_view)
      .inlines(role("enters batch"));
  pack.op("functorch::_remove_batch_dim(Tensor self, int level, SymInt batch_size, int out_dim) "
          "-> Tensor")
      .aliases_if(may_be_view)
      .inlines(role("leaves batch"));
  pack.op("functorch::_vmap_increment_nesting(SymInt batch_size, str randomness) -> ()")
      .inlines(role("checks"))
      .rule(since(9), [](Context&, const Arg& /*size*/, std::string_view randomness) {
        if (randomness != "error") decline("the program does not record which random draws are made for each item");
      });
  for (const char* schema :
       {"functorch::_vmap_decrement_nesting() -> ()", "functorch::lazy_load_decompositions() -> ()"}) {
    pack.op(schema).rule(since(9), [](Context&) {});
  }
  pack.op("weave::move_batch(Tensor self, int? source, int destination, SymInt? size) -> Tensor")
      .rule(since(9), move_batch);
  pack.op("weave::batched(str op, Any arguments, Any operands, Any missing, Any body) -> ...").rule(since(9), batched);
}

}  // namespace opweave::opset9::vmap_rules

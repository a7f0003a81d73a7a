// Python's arithmetic on numbers, and the numbers that tensors tell of themselves.
// Integers stay symbolic. Floats are computed in float64, as Python does.
#include "plugins/common/scalars.hpp"

#include <opweave/weave.hpp>

namespace opweave::opset9::scalars_rules {
namespace {

using namespace common;

constexpr std::int64_t highest_unrolled_power = 16;

Value real(Context& cx, const Scalar& number) { return cx.tensor(number, f64); }

SymInt whole(Context& cx, const Scalar& number) {
  return number.kind() == OPW_NUMBER ? cx.to_size(cx.tensor(number, i64)) : number.as<SymInt>();
}

struct Arithmetic {
  const char* name;
  SymInt (*on_integers)(SymInt, SymInt);
  const char* on_floats;
};

constexpr auto arithmetic = std::to_array<Arithmetic>({
    {"_operator::add", [](SymInt a, SymInt b) { return a + b; }, "aten::add.Tensor"},
    {"_operator::sub", [](SymInt a, SymInt b) { return a - b; }, "aten::sub.Tensor"},
    {"_operator::mul", [](SymInt a, SymInt b) { return a * b; }, "aten::mul.Tensor"},
    {"_operator::floordiv", [](SymInt a, SymInt b) { return a / b; }, "aten::floor_divide"},
    {"_operator::mod", [](SymInt a, SymInt b) { return a % b; }, "aten::remainder.Tensor"},
    {"_operator::truediv", nullptr, "aten::div.Tensor"},
    {"torch::sym_max", [](SymInt a, SymInt b) { return max(a, b); }, "aten::maximum"},
    {"torch::sym_min", [](SymInt a, SymInt b) { return min(a, b); }, "aten::minimum"},
});

/// Which signs of a - b make it true.
struct Comparison {
  const char* name;
  const char* on_tensors;
  bool below;
  bool equal;
  bool above;
};

constexpr auto comparisons = std::to_array<Comparison>({
    {"_operator::lt", "aten::lt.Tensor", true, false, false},
    {"_operator::le", "aten::le.Tensor", true, true, false},
    {"_operator::eq", "aten::eq.Tensor", false, true, false},
    {"_operator::ne", "aten::ne.Tensor", true, false, true},
    {"_operator::ge", "aten::ge.Tensor", false, true, true},
    {"_operator::gt", "aten::gt.Tensor", false, false, true},
});

std::optional<bool> proven(const Comparison& comparison, SymInt a, SymInt b) {
  const SymInt difference = a.known() || b.known() ? a : a - b;
  const SymInt other = a.known() || b.known() ? b : 0;
  const bool may_be_below = difference.lowest() < other.highest();
  const bool may_be_above = difference.highest() > other.lowest();
  const bool may_equal = difference.lowest() <= other.highest() && difference.highest() >= other.lowest();
  const auto may_be = [&](bool answer) {
    return (may_be_below && comparison.below == answer) || (may_equal && comparison.equal == answer) ||
           (may_be_above && comparison.above == answer);
  };
  return may_be(true) != may_be(false) ? std::optional(may_be(true)) : std::nullopt;
}

Scalar compare(Context& cx, const Comparison& comparison, const Scalar& a, const Scalar& b) {
  const bool integers = is_whole(a) && is_whole(b);
  if (const auto known = integers ? proven(comparison, whole(cx, a), whole(cx, b)) : std::nullopt) return *known;
  const DType dtype = integers ? i64 : f64;
  return cx.to_number(cx.call(comparison.on_tensors, {cx.tensor(a, dtype), cx.tensor(b, dtype)}));
}

Scalar power(Context& cx, const Scalar& base, const Scalar& exponent) {
  if (!is_whole(base) || !is_whole(exponent) || whole(cx, exponent).highest() < 0) {
    return cx.to_number(exponent.is(0.5) ? cx.op("Sqrt", {real(cx, base)})
                                         : cx.op("Pow", {real(cx, base), real(cx, exponent)}));
  }
  const SymInt count = whole(cx, exponent);
  if (count.lowest() < 0) decline("the exponent's sign decides whether the result is an integer");
  if (count.known() && *count <= highest_unrolled_power)
    return product(Sizes(static_cast<std::size_t>(*count), whole(cx, base)));
  return cx.to_size(cx.call("aten::pow.Tensor_Tensor", {cx.tensor(base, i64), cx.tensor(count, i64)}));
}

Scalar bitwise(Context& cx, const char* op, const Scalar& a, const Scalar& b) {
  const DType dtype = is_truth(a) && is_truth(b) ? boolean : i64;
  return number_in(cx, cx.call(op, {cx.tensor(a, dtype), cx.tensor(b, dtype)}));
}

Scalar if_else(Context& cx, const Scalar& condition, const Scalar& a, const Scalar& b) {
  if (condition.is_literal()) return condition.is(0) ? b : a;
  DType dtype = is_whole(a) && is_whole(b) ? i64 : f64;
  if (is_truth(a) && is_truth(b)) dtype = boolean;
  return number_in(cx, where(cx.tensor(condition, boolean), cx.tensor(a, dtype), cx.tensor(b, dtype)));
}

void add_python_operators(Pack& pack) {
  const auto binary = [&](const std::string& name, const Callback& rule) {
    pack.op(name + "(Scalar a, Scalar b) -> Scalar").rule(since(9), rule);
  };
  const auto unary = [&](const std::string& name, const std::string& parameter, const Callback& rule) {
    pack.op(name + "(Scalar " + parameter + ") -> Scalar").rule(since(9), rule);
  };
  for (const Arithmetic& row : arithmetic) {
    binary(row.name, [&row](Context& cx, const Scalar& a, const Scalar& b) -> Scalar {
      if (row.on_integers != nullptr && is_whole(a) && is_whole(b)) return row.on_integers(whole(cx, a), whole(cx, b));
      return cx.to_number(cx.call(row.on_floats, {real(cx, a), real(cx, b)}));
    });
  }
  for (const Comparison& row : comparisons) {
    binary(row.name, [&row](Context& cx, const Scalar& a, const Scalar& b) { return compare(cx, row, a, b); });
  }
  for (const auto& [name, op] :
       {std::pair{"_operator::and_", "aten::bitwise_and.Tensor"}, {"_operator::or_", "aten::bitwise_or.Tensor"}}) {
    binary(name, [op = op](Context& cx, const Scalar& a, const Scalar& b) { return bitwise(cx, op, a, b); });
  }
  binary("_operator::pow", power);
  binary("_operator::lshift", [](Context& cx, SymInt a, SymInt b) { return a * power(cx, 2, max(b, 0)).as<SymInt>(); });
  binary("_operator::rshift", [](Context& cx, SymInt a, SymInt b) { return a / power(cx, 2, max(b, 0)).as<SymInt>(); });
  unary("_operator::neg", "a", [](Context& cx, const Scalar& a) { return cx.call<Scalar>("_operator::mul", {a, -1}); });
  unary("torch::sym_not", "a", [](Context& cx, const Scalar& a) { return cx.to_number(~cx.tensor(a, boolean)); });
  unary("torch::sym_float", "a", [](Context& cx, const Scalar& a) { return cx.to_number(real(cx, a)); });
  unary("torch::_sym_sqrt", "a", [](Context& cx, const Scalar& a) { return power(cx, a, 0.5); });
  const auto truncate = [](Context& cx, const Scalar& a) {
    return is_whole(a) ? whole(cx, a) : cx.to_size(cx.cast(real(cx, a), i64));
  };
  unary("torch::sym_int", "a", truncate);
  unary("math::trunc", "x", truncate);
  const auto rounding = [truncate](const char* op) {
    return [truncate, op](Context& cx, const Scalar& x) {
      return truncate(cx, is_whole(x) ? x : cx.to_number(cx.call(op, {real(cx, x)})));
    };
  };
  unary("math::floor", "x", rounding("aten::floor"));
  unary("math::ceil", "x", rounding("aten::ceil"));
  pack.op("builtins::round(Scalar number, int? ndigits=None) -> Scalar")
      .rule(since(9), [rounding](Context& cx, const Scalar& x, const Arg& digits) {
        if (!digits.is_none()) decline("rounds only to a whole number");
        return rounding("aten::round")(cx, x);
      });
  unary("_operator::abs", "a", [](Context& cx, const Scalar& a) {
    return cx.call<Scalar>("torch::sym_max", {a, cx.call<Scalar>("_operator::neg", {a})});
  });
  pack.op("torch::sym_ite(Scalar b, Scalar t, Scalar f) -> Scalar").rule(since(9), if_else);
}

/// Strides and offsets mean nothing in ONNX: these are the ones that the tensor had in PyTorch.
Type recorded_layout(Context& cx) {
  const Arg self = cx.source_argument("self");
  Type type = self.is_none() ? Type{} : self.type();
  if (!type.shape || !type.strides) decline("the program does not record the tensor's strides");
  return type;
}

SymInt stride(Context& cx, Value x, std::int64_t dim) {
  return recorded_layout(cx).strides.value().at(static_cast<std::size_t>(x.axis(dim))).as<SymInt>();
}

SymInt storage_offset(Context& cx, const Arg& /*self*/) {
  const std::optional<SymInt> offset = recorded_layout(cx).offset;
  if (!offset) decline("the program does not record the tensor's offset");
  return *offset;
}

Scalar is_contiguous(Context& cx, Value x, std::string_view memory_format) {
  const Args strides = recorded_layout(cx).strides.value();
  Ints order;  // from the fastest axis to the slowest
  for (std::int64_t axis = x.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  if (memory_format.starts_with("channels_last")) {
    if (x.rank() != (memory_format == "channels_last" ? 4 : 5)) return false;
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  }
  const auto op = [&](const char* name, const Scalar& a, const Scalar& b) { return cx.call<Scalar>(name, {a, b}); };
  Scalar dense = true;
  SymInt expected = 1;
  for (const std::int64_t axis : order) {
    const Scalar fits = op("_operator::eq", strides.at(static_cast<std::size_t>(axis)).as<SymInt>(), expected);
    if (!fits.is(1))
      dense = op("_operator::and_", dense, op("_operator::or_", fits, op("_operator::eq", x.size(axis), 1)));
    expected = expected * x.size(axis);
  }
  return dense.is(1) ? dense : op("_operator::or_", dense, op("_operator::eq", x.numel(), 0));
}

Sizes shape_of(const Arg& tensor) {
  const std::optional<Args> shape = tensor.type().shape;
  if (!shape) decline("needs a tensor whose rank is known at export");
  return Arg(*shape).as<Sizes>();
}

SymInt size(Context& cx, const Arg& tensor, std::int64_t dim) {
  if (tensor.kind() != OPW_COMPLEX_TENSOR) return tensor.as<Value>().size(dim);
  return cx.call<SymInt>("aten::sym_size.int", {tensor.as<Complex>().pairs, dim < 0 ? dim - 1 : dim});
}

void add_tensor_numbers(Pack& pack) {
  pack.op("aten::sym_size.int(Tensor self, int dim) -> SymInt").rule(since(9), size);
  pack.op("aten::sym_numel(Tensor self) -> SymInt").rule(since(9), [](Context&, const Arg& x) {
    return product(shape_of(x));
  });
  pack.op("aten::sym_stride.int(Tensor self, int dim) -> SymInt").rule(since(9), stride);
  pack.op("aten::sym_storage_offset(Tensor self) -> SymInt").rule(since(9), storage_offset);
  pack.op("aten::sym_is_contiguous(Tensor self, MemoryFormat memory_format=0) -> SymBool")
      .rule(since(9), is_contiguous);
  pack.op("aten::item(Tensor self) -> Scalar").rule(since(9), number_in);
  pack.op("aten::_local_scalar_dense(Tensor self) -> Scalar").rule(since(9), number_in);
  pack.op("aten::is_nonzero(Tensor self) -> bool").rule(since(9), [](Context& cx, Value x) {
    return cx.to_number(cx.cast(x, boolean));
  });
}

void add_assertions(Pack& pack) {
  // The capture builds on this one, as by dropping a branch. Its message is only the condition once more.
  pack.op("aten::_assert_scalar(Scalar self, str assert_msg) -> ()")
      .rule(since(9), [](Context& cx, const Scalar& condition, const Arg& /*message*/) { cx.require(condition, ""); });
  // Nothing in the graph depends on the rest: a model that would have failed one of them goes on.
  for (const char* schema : {
           "aten::_assert_async(Tensor self) -> ()",
           "aten::_assert_async.msg(Tensor self, str assert_msg) -> ()",
           ("aten::_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? "
            "dtype=None, *, "
            "Device? device=None, Layout? layout=None) -> ()"),
           "aten::sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()",
           "aten::sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
           "aten::_print(str s) -> ()",
       }) {
    pack.op(schema).rule(since(9), [](Context&, const AllArguments&) {});
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_python_operators(pack);
  add_tensor_numbers(pack);
  add_assertions(pack);
  pack.op("aten::promote_types(ScalarType type1, ScalarType type2) -> ScalarType")
      .rule(since(9), [](Context&, DType a, DType b) { return promote(a, b); });
}

}  // namespace opweave::opset9::scalars_rules

// TorchScript's operators on numbers and strings, and what it asks of tensors. The arithmetic is that of scalars.cpp.
#include "plugins/common/moving.hpp"
#include "plugins/common/scalars.hpp"
#include "plugins/common/strides.hpp"

namespace opweave::opset9::numbers_rules {
namespace {

using namespace common;

Scalar apply(Context& cx, const std::string& op, const Args& operands) { return cx.call<Scalar>(op.c_str(), operands); }

/// A number, from one or from a tensor's only element.
Scalar number(Context& cx, const Arg& value) {
  return value.kind() == OPW_TENSOR ? number_in(cx, value.as<Value>()) : value;
}
Scalar to_int(Context& cx, const Arg& value) { return apply(cx, "torch::sym_int", {number(cx, value)}); }
Scalar to_float(Context& cx, const Arg& value) { return apply(cx, "torch::sym_float", {number(cx, value)}); }
Scalar to_bool(Context& cx, const Arg& value) {
  const Scalar x = number(cx, value);
  return is_truth(x) ? x : apply(cx, "_operator::ne", {x, 0});
}

Callback as(const std::string& op) {
  return [op](Context& cx, const AllArguments& arguments) { return apply(cx, op, arguments.items); };
}

/// With no `result` it is an int if both operands are.
void add_binary(Pack& pack, const std::string& name, const Callback& rule, const std::string& result = {},
                const std::string& general = {}) {
  const auto declare = [&](const std::string& rest, const char* own_result) {
    pack.op(name + rest + " -> " + (result.empty() ? own_result : result)).rule(since(9), rule);
  };
  declare(".int(int a, int b)", "int");
  declare(".float(float a, float b)", "float");
  declare(".int_float(int a, float b)", "float");
  declare(".float_int(float a, int b)", "float");
  declare(general + "(Scalar a, Scalar b)", "Scalar");
}

/// `results`: for an int, a float and a Scalar.
void add_unary(Pack& pack, const std::string& name, const std::array<std::string, 3>& results, const Callback& rule) {
  pack.op(name + ".int(int a) -> " + results[0]).rule(since(9), rule);
  pack.op(name + ".float(float a) -> " + results[1]).rule(since(9), rule);
  pack.op(name + ".Scalar(Scalar a) -> " + results[2]).rule(since(9), rule);
}

Callback on_float64(const std::string& op) {
  return [op](Context& cx, const Scalar& a) { return cx.to_number(cx.call(op.c_str(), {cx.tensor(a, f64)})); };
}

Callback to_whole(const std::string& op) {
  return [op](Context& cx, const Scalar& a) {
    return is_whole(a) ? a : to_int(cx, cx.call(op.c_str(), {cx.tensor(a, f64)}));
  };
}

SymInt range_length(Context& /*cx*/, SymInt low, SymInt high, SymInt step) {
  if (step.lowest() <= 0 && step.highest() >= 0) decline("needs the sign of the step");
  return max(step.lowest() > 0 ? ceil_div(high - low, step) : ceil_div(low - high, -step), 0);
}

/// A flag that is known decides `and` and `or`, whatever the other is.
Callback logical(const std::string& op, bool decisive) {
  return [op, decisive](Context& cx, const Scalar& a, const Scalar& b) {
    if (!a.is_literal() && !b.is_literal()) return apply(cx, op, {a, b});
    const auto [known, other] = a.is_literal() ? std::pair(a, b) : std::pair(b, a);
    return known.as<bool>() == decisive ? known : other;
  };
}

void add_arithmetic_of_numbers(Pack& pack) {
  for (const auto& [name, op] : {std::pair{"aten::add", "_operator::add"},
                                 {"aten::sub", "_operator::sub"},
                                 {"aten::mul", "_operator::mul"},
                                 {"aten::floordiv", "_operator::floordiv"}}) {
    add_binary(pack, name, as(op));
  }
  for (const auto& [name, op] : {std::pair{"aten::lt", "_operator::lt"},
                                 {"aten::le", "_operator::le"},
                                 {"aten::eq", "_operator::eq"},
                                 {"aten::ne", "_operator::ne"},
                                 {"aten::ge", "_operator::ge"},
                                 {"aten::gt", "_operator::gt"}}) {
    add_binary(pack, name, as(op), "bool");
  }
  add_binary(pack, "aten::remainder", as("_operator::mod"));
  add_binary(pack, "prim::max", as("torch::sym_max"));
  add_binary(pack, "prim::min", as("torch::sym_min"));
  add_binary(
      pack, "aten::pow",
      [](Context& cx, const Scalar& a, const Scalar& b) { return apply(cx, "_operator::pow", {to_float(cx, a), b}); },
      "float", ".Scalar_Scalar");
  for (const char* rest : {".int(int a, int b)", ".float(float a, float b)", "(Scalar a, Scalar b)"}) {
    pack.op(std::string("aten::div") + rest + " -> float").rule(since(9), as("_operator::truediv"));
  }
  add_unary(pack, "aten::neg", {"int", "float", "Scalar"}, as("_operator::neg"));
  add_unary(pack, "prim::abs", {"int", "float", "Scalar"}, [](Context& cx, const Scalar& a) {
    return apply(cx, "torch::sym_max", {a, apply(cx, "_operator::neg", {a})});
  });
  for (const char* op : {"aten::floor", "aten::ceil"}) add_unary(pack, op, {"int", "int", "Scalar"}, to_whole(op));
  for (const char* op : {"aten::sqrt", "aten::log", "aten::exp", "aten::round"})
    add_unary(pack, op, {"float", "float", "Scalar"}, on_float64(op));
  for (const auto& [name, op] : {std::pair{"aten::__and__", "_operator::and_"},
                                 {"aten::__or__", "_operator::or_"},
                                 {"aten::__lshift__", "_operator::lshift"},
                                 {"aten::__rshift__", "_operator::rshift"}}) {
    pack.op(std::string(name) + ".int(int a, int b) -> int").rule(since(9), as(op));
  }
  pack.op("aten::__and__.bool(bool a, bool b) -> bool").rule(since(9), logical("_operator::and_", false));
  pack.op("aten::__or__.bool(bool a, bool b) -> bool").rule(since(9), logical("_operator::or_", true));
  pack.op("aten::__xor__.bool(bool a, bool b) -> bool").rule(since(9), as("_operator::ne"));
  pack.op("aten::__not__(bool self) -> bool").rule(since(9), as("torch::sym_not"));
  pack.op("aten::__range_length(int lo, int hi, int step) -> int").rule(since(9), range_length);
  pack.op("aten::__derive_index(int index, int start, int step) -> int")
      .rule(since(9), [](Context&, SymInt index, SymInt start, SymInt step) { return start + index * step; });
}

// Comparing anything

Scalar are_equal(Context& cx, const Arg& a, const Arg& b) {
  if (a.kind() == OPW_STRING) return a.same_as(b);
  if (a.kind() == OPW_TENSOR || b.kind() == OPW_TENSOR) decline("needs lists whose lengths are known at export");
  if (!a.is_container()) return apply(cx, "_operator::eq", {a, b});
  Scalar equal = a.size() == b.size();
  for (std::size_t i = 0; i < a.size() && !equal.is(0); ++i)
    equal = apply(cx, "aten::__and__.bool", {equal, are_equal(cx, a[i], b[i])});
  return equal;
}

Scalar contains(Context& cx, const Args& items, const Arg& wanted) {
  Scalar found = false;
  for (const Arg& item : items) found = apply(cx, "aten::__or__.bool", {found, are_equal(cx, item, wanted)});
  return found;
}

bool is(Context& cx, const Arg& a, const Arg& b) {
  // One value of the program is one object. Two may be as well, and one ONNX value may stand for two objects.
  const Arg written = cx.about(OPW_ABOUT_ARGUMENTS);
  if (a.kind() == OPW_TENSOR && !written.is_none() && written[1].same_as(written[3])) return true;
  if (!a.is_none() && !b.is_none() && (a.kind() != OPW_BOOL || b.kind() != OPW_BOOL))
    decline("compares only with None, True and False");
  return a.same_as(b);
}

std::string format(Context& /*cx*/, const AllArguments& arguments) {
  auto text = arguments.items.front().as<std::string>();
  std::size_t at = 0;
  for (std::size_t i = 1; i < arguments.items.size() && (at = text.find("{}", at)) != std::string::npos; ++i) {
    const Arg& value = arguments.items[i];
    const std::string part =
        value.kind() == OPW_INT ? std::to_string(value.as<std::int64_t>()) : value.as<std::string>();
    text.replace(at, 2, part);
    at += part.size();
  }
  return text;
}

Callback folding(const std::string& op, const Scalar& empty) {
  return [op, empty](Context& cx, const Args& items) {
    if (items.empty() && empty.is_none()) decline("the list is empty");
    Scalar result = items.empty() ? empty : items.front();
    for (std::size_t i = 1; i < items.size(); ++i) result = apply(cx, op, {result, items[i]});
    return result;
  };
}

void add_comparisons_of_anything(Pack& pack) {
  for (const std::string rest : {"bool(bool a, bool b)", "str(str a, str b)", "device(Device a, Device b)",
                                 "int_list(int[] a, int[] b)", "float_list(float[] a, float[] b)"}) {
    pack.op("aten::eq." + rest + " -> bool").rule(since(9), are_equal);
    pack.op("aten::ne." + rest + " -> bool").rule(since(9), [](Context& cx, const Arg& a, const Arg& b) {
      return apply(cx, "torch::sym_not", {are_equal(cx, a, b)});
    });
  }
  pack.op("aten::__contains__.int_list(int[] l, int item) -> bool").rule(since(9), contains);
  pack.op("aten::__contains__.str_list(str[] l, str item) -> bool").rule(since(9), contains);
  pack.op("aten::__is__(t1 self, t2 obj) -> bool").rule(since(9), is);
  pack.op("aten::__isnot__(t1 self, t2 obj) -> bool").rule(since(9), [](Context& cx, const Arg& a, const Arg& b) {
    return !is(cx, a, b);
  });
  pack.op("aten::format(str self, ...) -> str").rule(since(9), format);
  pack.op("aten::add.str(str a, str b) -> str")
      .rule(since(9), [](Context&, const std::string& a, const std::string& b) { return a + b; });
  pack.op("aten::len.str(str s) -> int").rule(since(9), [](Context&, std::string_view text) { return text.size(); });
  pack.op("aten::sum.int(int[] self) -> int").rule(since(9), folding("_operator::add", 0));
  pack.op("aten::any.bool(bool[] self) -> bool").rule(since(9), folding("aten::__or__.bool", false));
  pack.op("aten::all.bool(bool[] self) -> bool").rule(since(9), folding("aten::__and__.bool", true));
  pack.op("prim::max.self_int(int[] self) -> int").rule(since(9), folding("torch::sym_max", {}));
  pack.op("prim::min.self_int(int[] self) -> int").rule(since(9), folding("torch::sym_min", {}));
}

// Between numbers and tensors

/// By the numbers that TorchScript gives them.
constexpr std::array numbered_dtypes{u8,        i8,  i16,  i32,     i64,       f16,       f32,       f64,
                                     undefined, c64, c128, boolean, undefined, undefined, undefined, bf16};

DType scalar_type(Context& /*cx*/, std::size_t number) {
  if (number >= numbered_dtypes.size() || numbered_dtypes.at(number) == undefined) decline("does not know this dtype");
  return numbered_dtypes.at(number);
}

std::int64_t dtype_number(Context& /*cx*/, DType dtype) {
  const auto* found = std::ranges::find(numbered_dtypes, dtype);
  if (found == numbered_dtypes.end()) decline("does not know this dtype");
  return found - numbered_dtypes.begin();
}

/// `dtype` is the position of that argument, and `copy` comes two after it. A device comes before it.
void add_to(Pack& pack, const char* schema, std::size_t dtype) {
  const auto wanted = [dtype](Context& cx, const Args& given) {
    return given[dtype].is_none() ? given[0].type().dtype : scalar_type(cx, given[dtype].as<std::size_t>());
  };
  pack.op(schema)
      .rule(since(9),
            [wanted](Context& cx, const AllArguments& given) {
              return cx.call<Arg>("aten::to.dtype", {given.items[0], wanted(cx, given.items)});
            })
      .aliases_if([wanted, dtype](Context& cx, const AllArguments& given) {
        if (given.items[0].type().dtype == undefined) decline("needs the tensor's dtype");
        return !given.items[dtype + 2].as<bool>() && wanted(cx, given.items) == given.items[0].type().dtype &&
               !(dtype > 1 && common::moves_to(given.items[dtype - 1]));
      })
      .inverse("weave::undo_alias");
}

Value tensor(Context& cx, const Arg& data, std::optional<DType> dtype, const Arg& /*device*/, const Arg& /*grad*/) {
  if (!dtype && data.is_container() && data.size() == 0) decline("needs the dtype of an empty list");
  const bool holds_floats = data.kind() == OPW_TENSOR && is_floating(data.type().dtype);  // a list from tolist()
  return cx.tensor(data, dtype.value_or(holds_floats ? f32 : undefined));
}

void add_conversions_of_numbers(Pack& pack) {
  for (const std::string from : {"Tensor", "Scalar", "int", "float", "bool"}) {
    const std::string head = "." + from + "(" + from;
    if (from != "int") pack.op("aten::Int" + head + " a) -> int").rule(since(9), to_int);
    if (from != "float") pack.op("aten::Float" + head + " a) -> float").rule(since(9), to_float);
    if (from != "bool" && from != "Scalar") pack.op("aten::Bool" + head + " a) -> bool").rule(since(9), to_bool);
    if (from == "Tensor" || from == "Scalar") continue;
    pack.op("aten::tensor" + head +
            " t, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor")
        .rule(since(9), tensor);
  }
  pack.op("aten::tensor(t[] data, *, ScalarType? dtype=None, Device? device=None, bool requires_grad=False) -> Tensor")
      .rule(since(9), tensor);
  pack.op("aten::IntImplicit(Tensor a) -> int").rule(since(9), to_int);
  pack.op("aten::FloatImplicit(Tensor a) -> float").rule(since(9), to_float);
  pack.op("aten::ScalarImplicit(Tensor a) -> Scalar").rule(since(9), number);
  for (const char* schema :
       {"prim::NumToTensor.Scalar(Scalar a) -> Tensor", "prim::NumToTensor.bool(bool a) -> Tensor"}) {
    pack.op(schema).rule(since(9),
                         [](Context& cx, const Scalar& a) { return cx.tensor(a, is_whole(a) ? undefined : f64); });
  }
  pack.op("weave::dtype_number(ScalarType dtype) -> int").rule(since(9), dtype_number);
  pack.op("weave::scalar_type(int? number) -> ScalarType")
      .rule(since(9), [](Context& cx, std::optional<std::size_t> number) {
        return number ? Arg(scalar_type(cx, *number)) : Arg();
      });
  add_to(pack,
         "aten::to.prim_Device(Tensor(a) self, Device? device, int? dtype=None, bool non_blocking=False, bool "
         "copy=False) -> Tensor(b|a)",
         2);
  add_to(
      pack,
      "aten::to.prim_dtype(Tensor(a) self, int? dtype=None, bool non_blocking=False, bool copy=False) -> Tensor(b|a)",
      1);
}

void add_questions(Pack& pack) {
  const auto answer = [&](const char* schema, const Arg& value) {
    pack.op(schema).rule(since(9), [value](Context&, const AllArguments&) { return value; });
  };
  pack.op("aten::size(Tensor self) -> int[]").rule(since(9), [](Context&, const Arg& x) { return shape_of(x); });
  pack.op("aten::_shape_as_tensor(Tensor self) -> Tensor").rule(since(9), [](Context& cx, const Arg& x) {
    return cx.ints(shape_of(x));
  });
  pack.op("aten::size.int(Tensor self, int dim) -> int").rule(since(9), as("aten::sym_size.int"));
  pack.op("aten::numel(Tensor self) -> int").rule(since(9), as("aten::sym_numel"));
  pack.op("aten::dim(Tensor self) -> int").rule(since(9), [](Context&, const Arg& x) { return shape_of(x).size(); });
  pack.op("aten::len.Tensor(Tensor t) -> int").rule(since(9), [](Context& cx, const Arg& x) {
    return apply(cx, "aten::sym_size.int", {x, 0});
  });
  pack.op("aten::is_floating_point(Tensor self) -> bool").rule(since(9), [](Context&, const Arg& x) {
    return is_floating(x.type().dtype);
  });
  pack.op("prim::dtype(Tensor a) -> int").rule(since(9), [](Context& cx, const Arg& a) {
    return dtype_number(cx, a.type().dtype);
  });
  pack.op("prim::data(Tensor(a) a) -> Tensor(a)").rule(since(9), as("aten::alias")).inverse("weave::undo_reshape");
  pack.op("aten::cpu(Tensor(a) self) -> Tensor(b|a)").rule(since(9), as("aten::alias")).inverse("weave::undo_alias");
  // The program is taken to run on the CPU, without gradients.
  answer("prim::device(Tensor a) -> Device", "cpu");
  pack.op("aten::device(str a) -> Device").rule(since(9), unchanged);
  pack.op("prim::type(Device self) -> str").rule(since(9), [](Context&, const std::string& device) {
    return device.substr(0, device.find(':'));
  });
  answer("prim::layout(Tensor a) -> Layout", 0);
  for (const char* schema :
       {"prim::is_cuda(Tensor a) -> bool", "prim::is_nested(Tensor a) -> bool", "prim::requires_grad(Tensor a) -> bool",
        "aten::is_grad_enabled() -> bool", "aten::is_autocast_enabled() -> bool"}) {
    answer(schema, false);
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_arithmetic_of_numbers(pack);
  add_comparisons_of_anything(pack);
  add_conversions_of_numbers(pack);
  add_questions(pack);
}

}  // namespace opweave::opset9::numbers_rules

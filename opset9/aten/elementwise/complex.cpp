// Arithmetic on complex tensors, which are pairs of reals.
#include "plugins/common/elementwise.hpp"
#include "plugins/common/moving.hpp"

namespace opweave::opset9::complex_rules {
namespace {

using namespace common;

/// A complex tensor, taken apart. A real one has no `im`.
struct Parts {
  Value re;
  Value im;
};

bool is_complex_data(const Arg& x) {
  return x.is_container() ? std::ranges::any_of(x.as<Args>(), is_complex_data)
                          : x.kind() == OPW_COMPLEX_TENSOR || x.kind() == OPW_COMPLEX;
}

void require_complex(const Args& arguments) {
  if (!is_complex_data(arguments)) decline("is only for complex tensors");
}

Parts parts_of(Context& cx, const Arg& z) {
  return {cx.tensor(part_of_data(cx, z, 0)), cx.tensor(part_of_data(cx, z, 1))};
}

Arg joined(Context& cx, const Parts& z) {
  const Values both = cx.call<Values>("aten::broadcast_tensors", {Arg(Values{z.re, z.im})});
  return from_parts(cx, both[0], both[1]);
}

// Formulas

Parts times(const Parts& a, const Parts& b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
Parts from_polar(Value length, Value angle) { return {length * cos(angle), length * sin(angle)}; }
Value length_of(const Parts& z) { return z.re.context().call("aten::hypot", {z.re, z.im}); }
Value angle_of(const Parts& z) { return z.re.context().call("aten::atan2", {z.im, z.re}); }

Parts conjugate(const Parts& z) { return {z.re, -z.im}; }
Parts squared(const Parts& z) { return times(z, z); }
Parts exponential(const Parts& z) { return from_polar(exp(z.re), z.im); }
Parts logarithm(const Parts& z) { return {log(length_of(z)), angle_of(z)}; }
Parts root(const Parts& z) { return from_polar(sqrt(length_of(z)), angle_of(z) * 0.5); }
Parts sine(const Parts& z) { return {sin(z.re) * unary("Cosh", z.im), cos(z.re) * unary("Sinh", z.im)}; }
Parts cosine(const Parts& z) { return {cos(z.re) * unary("Cosh", z.im), -sin(z.re) * unary("Sinh", z.im)}; }

/// Scales by the larger part, so that no square overflows.
Parts reciprocal(const Parts& z) {
  const Value scale = maximum(abs(z.re), abs(z.im));
  const Value re = z.re / scale;
  const Value im = z.im / scale;
  const Value divisor = (re * re + im * im) * scale;
  return {re / divisor, -im / divisor};
}

Parts direction(const Parts& z) {
  const Value length = where(equal(length_of(z), 0), 1, length_of(z));
  return {z.re / length, z.im / length};
}

Arg power(Context& cx, const Arg& base, const Arg& exponent) {
  require_complex({base, exponent});
  const Parts z = parts_of(cx, base);
  const Parts w = parts_of(cx, exponent);
  const Value length = cx.op("Pow", {length_of(z), w.re});
  if (!is_complex_data(exponent)) {
    return joined(cx, known_scalar(w.re) == 2 ? squared(z) : from_polar(length, angle_of(z) * w.re));
  }
  const Value turn = where(length_of(z) > 0, log(length_of(z)), 0) * w.im;
  return joined(cx, from_polar(length * exp(-angle_of(z) * w.im), angle_of(z) * w.re + turn));
}

// Rules that follow from those for real tensors

/// `data` with its first complex item replaced by one of its parts.
Arg with_first_part(Context& cx, const Arg& data, std::size_t which) {
  if (!data.is_container()) return part_of_data(cx, data, which);
  Args items = data.as<Args>();
  Arg& first = *std::ranges::find_if(items, is_complex_data);
  first = with_first_part(cx, first, which);
  return items;
}

/// f(x + iy) = f(x) + i f(y), in one argument after the other.
Parts apply_linearly(Context& cx, const std::string& op, const Arg& arguments) {
  if (!is_complex_data(arguments)) return {cx.call(op.c_str(), arguments.as<Args>()), {}};
  const Parts x = apply_linearly(cx, op, with_first_part(cx, arguments, 0));
  const Parts y = apply_linearly(cx, op, with_first_part(cx, arguments, 1));
  return x.im ? Parts{x.re - y.im, x.im + y.re} : Parts{x.re, y.re};
}

/// For an operator that is linear in each of its tensors.
Callback multilinear(const std::string& op) {
  return [op](Context& cx, const AllArguments& given) {
    require_complex(given.items);
    Args arguments = given.items;
    for (Arg& argument : arguments) {
      if (argument.kind() != OPW_DTYPE) continue;
      if (!is_complex(argument.as<DType>()))
        decline("converting a complex tensor to a real dtype is not supported; take .real first");
      argument = real_of(argument.as<DType>());
    }
    return joined(cx, apply_linearly(cx, op, arguments));
  };
}

/// For an operator that treats both parts alike, whichever of the parameters in `data` is complex.
Callback on_each_part(const std::string& op, const std::vector<std::size_t>& data) {
  return [=](Context& cx, const AllArguments& given) {
    require_complex(given.items);
    const auto run = [&](std::size_t which) {
      Args arguments = given.items;
      for (const std::size_t i : data) arguments[i] = part_of_data(cx, arguments[i], which);
      if (is_complex_data(arguments)) decline("a complex alpha is not supported; multiply the operand by it first");
      return cx.call(op.c_str(), arguments);
    };
    return joined(cx, {run(0), run(1)});
  };
}

Arg divide(Context& cx, const Arg& a, const Arg& b) {
  require_complex({a, b});
  if (!is_complex_data(b)) return joined(cx, apply_linearly(cx, "aten::div.Tensor", Args{a, b}));
  return joined(cx, times(parts_of(cx, a), reciprocal(parts_of(cx, b))));
}

Value same(Context& cx, const Arg& a, const Arg& b) {
  require_complex({a, b});
  const Parts x = parts_of(cx, a);
  const Parts y = parts_of(cx, b);
  return equal(x.re, y.re) & equal(x.im, y.im);
}

void add_constructors(Pack& pack) {
  pack.op("aten::complex(Tensor real, Tensor imag) -> Tensor").rule(since(9), [](Context& cx, Value re, Value im) {
    return joined(cx, {re, im});
  });
  pack.op("aten::polar(Tensor abs, Tensor angle) -> Tensor").rule(since(9), [](Context& cx, Value length, Value angle) {
    return joined(cx, from_polar(length, angle));
  });
  const Callback as_real = [](Context&, Complex z) { return z.pairs; };
  const Callback as_complex = [](Context&, Value pairs) { return Complex{pairs}; };
  pack.op("aten::view_as_real(Tensor(a) self) -> Tensor(a)").inverse("weave::put_back_pairs").rule(since(9), as_real);
  pack.op("aten::view_as_complex(Tensor(a) self) -> Tensor(a)")
      .inverse("weave::put_back_pairs")
      .rule(since(9), as_complex);
  pack.op("weave::put_back_pairs(Tensor base, Tensor view) -> Tensor")
      .rule(since(9), [](Context&, Complex, Value pairs) { return Complex{pairs}; })
      .rule(since(9), [](Context&, Value, Complex z) { return z.pairs; });
  unary_op(pack, "aten::view_as_real_copy").rule(since(9), as_real);
  unary_op(pack, "aten::view_as_complex_copy").rule(since(9), as_complex);

  pack.rule("aten::real", since(9), [](Context& cx, Complex z) { return part_of_data(cx, z, 0); });
  Operator(pack, "aten::real").inverse("weave::put_back_real");
  pack.op("weave::put_back_real(Tensor base, Tensor view) -> Tensor")
      .rule(since(9), [](Context& cx, const Arg& base, Value re) {
        return is_complex_data(base) ? from_parts(cx, re, part_of_data(cx, base, 1)) : Arg(re);
      });
  pack.op("aten::imag(Tensor(a) self) -> Tensor(a)")
      .inverse("weave::put_back_imag")
      .rule(since(9), [](Context& cx, Complex z) { return part_of_data(cx, z, 1); });
  pack.op("weave::put_back_imag(Tensor base, Tensor view) -> Tensor")
      .rule(since(9), [](Context& cx, Complex z, Value im) { return from_parts(cx, part_of_data(cx, z, 0), im); });
}

/// Views that conjugate, and so must do it again when they are written through.
void add_conjugates(Pack& pack) {
  const auto conjugated = [](Context& cx, const Arg& x) { return cx.call<Arg>("aten::conj", {x}); };
  const auto adjoint = [=](Context& cx, const Arg& x) { return conjugated(cx, cx.call<Arg>("aten::mT", {x})); };
  for (const char* op : {"aten::mH", "aten::matrix_H", "aten::adjoint"}) {
    pack.rule(op, since(9), [=](Context& cx, Complex z) { return adjoint(cx, z); });
  }
  pack.op("weave::undo_mH(Tensor base, Tensor view) -> Tensor")
      .rule(since(9), [=](Context& cx, const Arg&, const Arg& view) { return adjoint(cx, view); });
  pack.op("weave::undo_conj(Tensor base, Tensor view) -> Tensor")
      .rule(since(9), [=](Context& cx, const Arg&, const Arg& view) { return conjugated(cx, view); });
  for (const char* op : {"aten::conj", "aten::_conj"}) Operator(pack, op).inverse("weave::undo_conj");

  pack.rule("aten::vdot", since(9),
            [=](Context& cx, Complex a, Complex b) { return cx.call<Arg>("aten::dot", {conjugated(cx, a), b}); });
  pack.op("aten::linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor")
      .rule(since(9), [=](Context& cx, const Arg& a, const Arg& b, std::int64_t dim) {
        return cx.call<Arg>("aten::sum.dim_IntList",
                            {cx.call<Arg>("aten::mul.Tensor", {conjugated(cx, a), b}), Ints{dim}});
      });
}

void add_functions(Pack& pack) {
  const auto function = [&](std::initializer_list<const char*> names, Parts (*of)(const Parts&)) {
    for (const std::string name : names) {
      pack.rule(name, since(9), [of](Context& cx, Complex z) { return joined(cx, of(parts_of(cx, z))); });
    }
  };
  // Unlike the others, these two take no real tensors.
  pack.op("aten::_conj(Tensor(a) self) -> Tensor(a)");
  unary_op(pack, "aten::_conj_copy");
  function({"aten::conj", "aten::_conj", "aten::_conj_copy", "aten::conj_physical", "aten::_conj_physical"}, conjugate);
  function({"aten::square"}, squared);
  function({"aten::reciprocal"}, reciprocal);
  function({"aten::exp"}, exponential);
  function({"aten::log"}, logarithm);
  function({"aten::sqrt"}, root);
  function({"aten::sin"}, sine);
  function({"aten::cos"}, cosine);
  function({"aten::sgn"}, direction);
  for (const char* op : {"aten::resolve_conj", "aten::resolve_neg", "aten::positive"}) {
    pack.rule(op, since(9), [](Context&, Complex z) { return z; });
  }

  const auto measure = [&](const std::string& name, Value (*of)(const Parts&)) {
    pack.rule(name, since(9), [of](Context& cx, Complex z) { return of(parts_of(cx, z)); });
  };
  measure("aten::abs", length_of);
  measure("aten::absolute", length_of);
  measure("aten::angle", angle_of);
  measure("aten::isnan", [](const Parts& z) { return is_nan(z.re) | is_nan(z.im); });
  measure("aten::isinf", [](const Parts& z) { return is_inf(z.re) | is_inf(z.im); });
  measure("aten::isfinite", [](const Parts& z) { return (abs(z.re) < infinity) & (abs(z.im) < infinity); });
  measure("aten::isreal", [](const Parts& z) { return equal(z.im, 0); });
}

void add_operators(Pack& pack) {
  for (const std::string name : {"aten::neg",
                                 "aten::negative",
                                 "aten::mul.Tensor",
                                 "aten::mul.Scalar",
                                 "aten::multiply.Tensor",
                                 "aten::multiply.Scalar",
                                 "aten::sum",
                                 "aten::sum.dim_IntList",
                                 "aten::mean",
                                 "aten::mean.dim",
                                 "aten::cumsum",
                                 "aten::trace",
                                 "aten::matmul",
                                 "aten::mm",
                                 "aten::bmm",
                                 "aten::mv",
                                 "aten::dot",
                                 "aten::outer",
                                 "aten::einsum",
                                 "aten::tensordot",
                                 "aten::kron"}) {
    pack.rule(name, since(9), multilinear(name));
  }
  for (const std::string overload : {".Tensor", ".Scalar"}) {
    for (const char* op : {"aten::add", "aten::sub", "aten::subtract", "aten::rsub"}) {
      pack.rule(op + overload, since(9), on_each_part(op + overload, {0, 1}));
    }
    for (const char* op : {"aten::div", "aten::divide", "aten::true_divide"})
      pack.rule(op + overload, since(9), divide);
    pack.rule("aten::eq" + overload, since(9), same);
    pack.rule("aten::ne" + overload, since(9), [](Context& cx, const Arg& a, const Arg& b) { return ~same(cx, a, b); });
    pack.rule("aten::masked_fill" + overload, since(9), on_each_part("aten::masked_fill" + overload, {0, 2}));
  }
  for (const char* op : {"aten::where.self", "aten::where.ScalarSelf", "aten::where.ScalarOther"})
    pack.rule(op, since(9), on_each_part(op, {1, 2}));
  for (const char* op : {"aten::pow.Tensor_Scalar", "aten::pow.Tensor_Tensor", "aten::pow.Scalar"})
    pack.rule(op, since(9), power);
}

}  // namespace

void add_to(Pack& pack) {
  add_constructors(pack);
  add_conjugates(pack);
  add_functions(pack);
  add_operators(pack);
}

}  // namespace opweave::opset9::complex_rules

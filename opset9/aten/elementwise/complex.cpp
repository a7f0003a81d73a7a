// Arithmetic on complex tensors, which are pairs of reals.
#include "opset9/formulas/complex.hpp"

namespace opweave::opset9::complex_rules {
namespace {

using namespace common;
using namespace complex_formulas;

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
    return tensor_of(apply_linearly(cx, op, arguments));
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
    return tensor_of({run(0), run(1)});
  };
}

/// For (input, weight, bias, ...).
Callback layer(const std::string& op) {
  return [op](Context& cx, const AllArguments& given) {
    Args arguments = given.items;
    const Parts x = parts_of(cx, arguments[0].as<Complex>());
    const Parts weight = parts_of(cx, arguments[1].as<Complex>());
    const auto run = [&](Value input, Value factor, const Arg& bias) {
      std::ranges::copy(Args{input, factor, bias}, arguments.begin());
      return cx.call(op.c_str(), arguments);
    };
    const auto bias = [&](std::size_t which) { return part_of_data(cx, given.items[2], which); };
    return tensor_of({run(x.re, weight.re, bias(0)) - run(x.im, weight.im, {}),
                      run(x.re, weight.im, bias(1)) + run(x.im, weight.re, {})});
  };
}

Arg scaled(Context& cx, const Arg& z, const Arg& factor) {
  return factor.is(1) ? z : cx.call<Arg>("aten::mul.Tensor", {z, factor});
}

Arg divide(Context& cx, const Arg& a, const Arg& b) {
  require_complex({a, b});
  if (!is_complex_data(b)) return tensor_of(apply_linearly(cx, "aten::div.Tensor", Args{a, b}));
  return tensor_of(parts_of(cx, a) / parts_of(cx, b));
}

Value same(Context& cx, const Arg& a, const Arg& b) {
  require_complex({a, b});
  const Parts x = parts_of(cx, a);
  const Parts y = parts_of(cx, b);
  return equal(x.re, y.re) & equal(x.im, y.im);
}

void add_constructors(Pack& pack) {
  pack.op("aten::complex(Tensor real, Tensor imag) -> Tensor").rule(since(9), [](Context&, Value re, Value im) {
    return tensor_of({re, im});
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
                                 "aten::kron",
                                 "aten::inner",
                                 "aten::linalg_cross"}) {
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
  pack.rule("aten::diff", since(9), on_each_part("aten::diff", {0, 3, 4}));
}

void add_layers(Pack& pack) {
  for (const std::string op : {"aten::linear", "aten::conv1d", "aten::conv2d", "aten::conv3d", "aten::conv1d.padding",
                               "aten::conv2d.padding", "aten::conv3d.padding", "aten::conv_transpose1d",
                               "aten::conv_transpose2d.input", "aten::conv_transpose3d.input"}) {
    pack.rule(op, since(9), layer(op));
  }
  const std::initializer_list<std::pair<const char*, const char*>> products{{"aten::addmm", "aten::matmul"},
                                                                            {"aten::addmv", "aten::matmul"},
                                                                            {"aten::baddbmm", "aten::matmul"},
                                                                            {"aten::addr", "aten::outer"}};
  for (const auto& [op, multiply] : products) {
    pack.rule(op, since(9),
              [of = multiply](Context& cx, const Arg& x, const Arg& a, const Arg& b, const Scalar& beta,
                              const Scalar& alpha) {
                require_complex({x, a, b});
                const Arg added = scaled(cx, cx.call<Arg>(of, {a, b}), alpha);
                return beta.is(0) ? added : cx.call<Arg>("aten::add.Tensor", {scaled(cx, x, beta), added});
              });
  }
  for (const auto& [op, combine] :
       {std::pair{"aten::addcmul", "aten::mul.Tensor"}, {"aten::addcdiv", "aten::div.Tensor"}}) {
    pack.rule(op, since(9),
              [of = combine](Context& cx, const Arg& x, const Arg& a, const Arg& b, const Scalar& factor) {
                require_complex({x, a, b});
                return cx.call<Arg>("aten::add.Tensor", {x, scaled(cx, cx.call<Arg>(of, {a, b}), factor)});
              });
  }
  for (const char* op : {"aten::lerp.Scalar", "aten::lerp.Tensor"}) {
    pack.rule(op, since(9), [](Context& cx, const Arg& from, const Arg& to, const Arg& weight) {
      require_complex({from, to});
      return cx.call<Arg>("aten::add.Tensor", {from, scaled(cx, cx.call<Arg>("aten::sub.Tensor", {to, from}), weight)});
    });
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_constructors(pack);
  add_conjugates(pack);
  add_operators(pack);
  add_layers(pack);
}

}  // namespace opweave::opset9::complex_rules

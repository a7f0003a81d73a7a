// The reductions of complex tensors that are not linear: products and variances.
#include "opset9/formulas/complex.hpp"

#include "opset9/formulas/scan.hpp"

namespace opweave::opset9::complex_reduction_rules {
namespace {

using namespace common;
using namespace complex_formulas;
using namespace scan_formulas;

Parts running_product(Context& cx, const Parts& z, std::int64_t axis) {
  const Values products = prefix_scan(cx, state_of({z}), axis, [&](const Values& a, const Values& b) {
    return state_of({in_state(a, 0, z) * in_state(b, 0, z)});
  });
  return in_state(products, 0, z);
}

Arg cumprod(Context& cx, Complex input, std::int64_t dim) {
  const Parts z = parts_of(cx, input);
  return z.re.rank() == 0 ? Arg(input) : tensor_of(running_product(cx, z, z.re.axis(dim)));
}

Arg prod(Context& cx, Complex input, std::int64_t dim, bool keepdim) {
  const Parts z = parts_of(cx, input);
  if (z.re.rank() == 0) return input;
  const std::int64_t axis = z.re.axis(dim);
  const auto after = [&](int start, Value x) {
    return weave::concat(cx, {weave::full(cx, shape_with(x, axis, {1}), start, x.dtype()), x}, axis);
  };
  const Value last = keepdim ? cx.ints(z.re.size(axis)) : cx.tensor(z.re.size(axis), i64);
  return tensor_of(running_product(cx, {after(1, z.re), after(0, z.im)}, axis).map([&](Value x) {
    return pick(cx, x, axis, last);
  }));
}

/// The variance is the sum of those of the two parts.
Callback spread(const std::string& variance, bool as_deviation) {
  return [=](Context& cx, const AllArguments& given) {
    Args arguments = given.items;
    const Parts variances = parts_of(cx, arguments[0].as<Complex>()).map([&](Value x) {
      arguments[0] = x;
      return cx.call(variance.c_str(), arguments);
    });
    return as_deviation ? sqrt(variances.re + variances.im) : variances.re + variances.im;
  };
}

}  // namespace

void add_to(Pack& pack) {
  pack.rule("aten::cumprod", since(9), cumprod);
  pack.rule("aten::prod.dim_int", since(9), prod);
  pack.rule("aten::prod", since(9), [](Context& cx, Complex z) {
    return prod(cx, Complex{weave::reshape(cx, z.pairs, {z.pairs.numel() / 2, 2})}, 0, false);
  });
  for (const std::string overload : {"", ".dim", ".correction"}) {
    pack.rule("aten::var" + overload, since(9), spread("aten::var" + overload, false));
    pack.rule("aten::std" + overload, since(9), spread("aten::var" + overload, true));
  }
}

}  // namespace opweave::opset9::complex_reduction_rules

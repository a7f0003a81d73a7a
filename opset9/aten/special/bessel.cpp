// Bessel and Airy functions. series.hpp says what each series stands for.
#include "opset9/formulas/series.hpp"

namespace opweave::opset9::bessel_rules {
namespace {

using namespace common;

/// The series of order 0 or 1.
struct Order {
  int n;
  Series i, k_near, k_far, j_near, y_near, modulus, phase;
};
constexpr Order zeroth{
    0, series::i0, series::k0_near, series::k0_far, series::j0_near, series::y0_near, series::modulus0, series::phase0};
constexpr Order first{
    1, series::i1, series::k1_near, series::k1_far, series::j1_near, series::y1_near, series::modulus1, series::phase1};

/// cos(angle + shift), without rounding the sum of a large angle and a small shift.
Value shifted_cos(Value angle, Value shift) { return cos(angle) * cos(shift) - sin(angle) * sin(shift); }

template <const Order& order>
Value scaled_i(Value x) {
  const Value u = 8 / (abs(x) + 8);
  const Value even = order.i(u) * sqrt(u);
  return order.n == 0 ? even : even * negate_if(x < 0, where(u > 0, abs(x) * u / 8, 1));
}

template <const Order& order>
Value bessel_i(Value x) {
  return scaled_i<order>(x) * exp(abs(x));
}

template <const Order& order, bool Scaled>
Value bessel_k(Value x) {
  const Value singular = log(x * 0.5) * bessel_i<order>(x);
  const Value regular = order.k_near(square(x));
  const Value near = order.n == 0 ? regular - singular : where(equal(x, 0), infinity, regular / x + singular);
  const Value far = order.k_far(1 / x) / sqrt(x);
  return Scaled ? where(x > 2, far, near * exp(x)) : where(x > 2, far * exp(-x), near);
}

/// J or Y, which lags a quarter turn behind it, for x above 5.
Value wave(const Order& order, Value x, double lag) {
  const Value u = 1 / square(x);
  return order.modulus(u) / sqrt(x) * shifted_cos(x, order.phase(u) / x - ((2 * order.n + 1) * pi / 4 + lag));
}

Value j_near(const Order& order, Value x) {
  return order.n == 0 ? order.j_near(square(x)) : order.j_near(square(x)) * x;
}

template <const Order& order>
Value bessel_j(Value x) {
  const Value far = wave(order, abs(x), 0);
  return where(abs(x) > 5, order.n == 0 ? far : negate_if(x < 0, far), j_near(order, x));
}

template <const Order& order>
Value bessel_y(Value x) {
  const Value singular = log(x) * j_near(order, x);
  const Value regular = order.y_near(square(x));
  const Value near = order.n == 0 ? regular + singular * (2 / pi)
                                  : where(equal(x, 0), -infinity, regular * x + (singular - 1 / x) * (2 / pi));
  return where(x > 5, wave(order, x, pi / 2), near);
}

Value spherical_j0(Value x) { return where(is_inf(x), 0, where(equal(x, 0), 1, sin(x) / x)); }

/// PyTorch gives NaN for both infinities.
Value airy_ai(Value x) {
  const Value root = sqrt(abs(x));
  const Value z = abs(x) * root * (2.0 / 3);
  const Value u = 1 / square(z);
  const Value right = series::airy_right(1 / z) * exp(-z);
  const Value left = series::airy_modulus(u) * shifted_cos(z, series::airy_phase(u) / z - pi / 4);
  const Value far = where(x > 0, right, left) / sqrt(root);
  return where(is_inf(x), not_a_number, where((x > 2) | (x < -4), far, series::airy_near(x)));
}

}  // namespace

void add_to(Pack& pack) {
  float_functions(pack, {{{"aten::i0", "aten::special_i0", "aten::special_modified_bessel_i0"}, bessel_i<zeroth>},
                         {{"aten::special_i1", "aten::special_modified_bessel_i1"}, bessel_i<first>},
                         {{"aten::special_i0e"}, scaled_i<zeroth>},
                         {{"aten::special_i1e"}, scaled_i<first>},
                         {{"aten::special_modified_bessel_k0"}, bessel_k<zeroth, false>},
                         {{"aten::special_modified_bessel_k1"}, bessel_k<first, false>},
                         {{"aten::special_bessel_j0"}, bessel_j<zeroth>},
                         {{"aten::special_bessel_j1"}, bessel_j<first>},
                         {{"aten::special_bessel_y0"}, bessel_y<zeroth>},
                         {{"aten::special_bessel_y1"}, bessel_y<first>}});
  const std::initializer_list<std::pair<std::string, Value (*)(Value)>> of_x{
      {"aten::special_scaled_modified_bessel_k0", bessel_k<zeroth, true>},
      {"aten::special_scaled_modified_bessel_k1", bessel_k<first, true>},
      {"aten::special_spherical_bessel_j0", spherical_j0},
      {"aten::special_airy_ai", airy_ai}};
  for (const auto& [name, function] : of_x) {
    pack.op(name + "(Tensor x) -> Tensor").promotes_to_float("x").rule(since(9), formula(function));
  }
}

}  // namespace opweave::opset9::bessel_rules

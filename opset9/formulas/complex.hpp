// Arithmetic that serves real and complex tensors alike.
#pragma once

#include "plugins/common/elementwise.hpp"
#include "plugins/common/moving.hpp"

namespace opweave::opset9::complex_formulas {

using namespace common;

/// A complex tensor, taken apart. A real one has no `im`.
struct Parts {
  Value re;
  Value im;

  /// Applies a linear function.
  template <class Function>
  [[nodiscard]] Parts map(const Function& function) const {
    return {function(re), im ? function(im) : Value()};
  }
  /// Applies one that is linear in each of two arguments.
  template <class Function>
  [[nodiscard]] Parts times(const Parts& other, const Function& function) const {
    const Parts by_real = map([&](Value x) { return function(x, other.re); });
    return other.im ? by_real + map([&](Value x) { return function(x, other.im); }).times_i() : by_real;
  }
  [[nodiscard]] Value imaginary() const { return im ? im : like(re, 0); }
  [[nodiscard]] Parts times_i() const { return {im ? -im : like(re, 0), re}; }
  [[nodiscard]] Parts over_i() const { return {imaginary(), -re}; }
  [[nodiscard]] Parts conjugate() const { return {re, im ? -im : im}; }
  [[nodiscard]] Value length() const { return im ? re.context().call("aten::hypot", {re, im}) : abs(re); }
  [[nodiscard]] Value squared_length() const { return im ? re * re + im * im : re * re; }

  /// Scales by the larger part, so that no square overflows.
  [[nodiscard]] Parts reciprocal() const {
    if (!im) return {1 / re, {}};
    const Value scale = maximum(abs(re), abs(im));
    const Parts scaled = *this / scale;
    return scaled.conjugate() / (scaled.squared_length() * scale);
  }

  friend Parts operator+(const Parts& a, const Parts& b) {
    if (!a.im || !b.im) return {a.re + b.re, a.im ? a.im : b.im};
    return {a.re + b.re, a.im + b.im};
  }
  friend Parts operator-(const Parts& a) {
    return a.map([](Value x) { return -x; });
  }
  friend Parts operator-(const Parts& a, const Parts& b) {
    if (!b.im) return {a.re - b.re, a.im};
    return {a.re - b.re, a.im ? a.im - b.im : -b.im};
  }
  friend Parts operator*(const Parts& a, const Parts& b) {
    if (a.im && b.im) return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return b.im ? b * a.re : a * b.re;
  }
  friend Parts operator/(const Parts& a, const Parts& b) { return b.im ? a * b.reciprocal() : a / b.re; }

  // With a real tensor or a number.
  friend Parts operator+(const Parts& a, const Arg& b) { return {a.re + b, a.im}; }
  friend Parts operator*(const Parts& a, const Arg& b) {
    return a.map([&](Value x) { return x * b; });
  }
  friend Parts operator/(const Parts& a, const Arg& b) {
    return a.map([&](Value x) { return x / b; });
  }
};

inline Parts select(Value condition, const Parts& a, const Parts& b) {
  return {where(condition, a.re, b.re), a.im || b.im ? where(condition, a.imaginary(), b.imaginary()) : Value()};
}

inline Parts or_zero(Value condition, const Parts& z) {
  return z.map([&](Value x) { return where(condition, x, 0); });
}

inline bool is_complex_data(const Arg& x) {
  return x.is_container() ? std::ranges::any_of(x.as<Args>(), is_complex_data)
                          : x.kind() == OPW_COMPLEX_TENSOR || x.kind() == OPW_COMPLEX;
}

inline void require_complex(const Args& arguments) {
  if (!is_complex_data(arguments)) decline("is only for complex tensors");
}

/// With both parts, even for a real tensor.
inline Parts parts_of(Context& cx, const Arg& z) {
  return {cx.tensor(part_of_data(cx, z, 0)), cx.tensor(part_of_data(cx, z, 1))};
}

/// A real tensor gets no imaginary part.
inline Parts real_or_parts(Context& cx, const Arg& z) {
  return is_complex_data(z) ? parts_of(cx, z) : Parts{z.as<Value>(), {}};
}

/// The reverse of both.
inline Arg tensor_of(const Parts& z) {
  if (!z.im) return z.re;
  Context& cx = z.re.context();
  const Values both = cx.call<Values>("aten::broadcast_tensors", {Arg(Values{z.re, z.im})});
  return from_parts(cx, both[0], both[1]);
}

/// As the state of a loop.
inline Values state_of(std::initializer_list<Parts> tensors) {
  Values state;
  for (const Parts& z : tensors) {
    state.push_back(z.re);
    if (z.im) state.push_back(z.im);
  }
  return state;
}

/// One of the tensors in such a state, which are all real or all complex, as `model` is.
inline Parts in_state(const Values& state, std::size_t index, const Parts& model) {
  return model.im ? Parts{state[2 * index], state[(2 * index) + 1]} : Parts{state[index], {}};
}

}  // namespace opweave::opset9::complex_formulas

// The vocabulary of elementwise formulas, so that they read as mathematics.
#pragma once

#include <cmath>
#include <numbers>

#include "shapes.hpp"

namespace opweave::common {
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double pi = std::numbers::pi;
inline constexpr double selu_alpha = 1.6732632423543772848;
inline constexpr double selu_scale = 1.0507009873554804934;

/// A floating-point format, in the terms of std::numeric_limits.
struct FloatFormat {
  int digits;
  int min_exponent;
  int max_exponent;

  [[nodiscard]] double epsilon() const { return std::ldexp(1.0, 1 - digits); }
  [[nodiscard]] double largest() const { return std::ldexp(2 - epsilon(), max_exponent - 1); }
  [[nodiscard]] double smallest_normal() const { return std::ldexp(1.0, min_exponent - 1); }
};

inline FloatFormat format_of(DType dtype) {
  if (dtype == f16) return {11, -13, 16};
  if (dtype == bf16) return {8, -125, 128};
  if (dtype == f32) return {24, -125, 128};
  if (dtype == f64) return {53, -1021, 1024};
  decline("does not take " + std::string(name_of(dtype)));
}

/// The value of a constant of rank 0. Such an operand can be dropped without changing the result's shape.
inline std::optional<double> known_scalar(Value x) { return x.has_rank() && x.rank() == 0 ? x.number() : std::nullopt; }

/// The same for an integer, which a double might round.
inline std::optional<std::int64_t> known_integer(Value x) {
  if (!is_integer(x.dtype()) || !known_scalar(x)) return std::nullopt;
  return x.elements()->front().as<std::int64_t>();
}

inline Value cast(Value x, DType dtype) { return x.context().cast(x, dtype); }
/// A number as a tensor with the dtype of `x`.
inline Value like(Value x, const Scalar& number) { return x.context().tensor(number, x.dtype()); }
/// `x` in a dtype with at least the range and digits of float32.
inline Value at_least_float32(Value x) { return x.dtype() == f64 ? x : cast(x, f32); }

// Single ONNX nodes

inline Value unary(const char* op, Value x) { return x.context().op(op, {x}); }
inline Value abs(Value x) { return unary("Abs", x); }
inline Value atan(Value x) { return unary("Atan", x); }
inline Value ceil(Value x) { return unary("Ceil", x); }
inline Value cos(Value x) { return unary("Cos", x); }
inline Value exp(Value x) { return unary("Exp", x); }
inline Value floor(Value x) { return unary("Floor", x); }
inline Value is_inf(Value x) { return unary("IsInf", x); }
inline Value is_nan(Value x) { return unary("IsNaN", x); }
inline Value log(Value x) { return unary("Log", x); }
inline Value round(Value x) { return unary("Round", x); }
inline Value sin(Value x) { return unary("Sin", x); }
inline Value sqrt(Value x) { return unary("Sqrt", x); }
inline Value tanh(Value x) { return unary("Tanh", x); }
inline Value exp2(Value x) { return x.context().op("Pow", {like(x, 2), x}); }
inline Value maximum(Value a, const Arg& b) { return a.context().op("Max", {a, b}); }
inline Value minimum(Value a, const Arg& b) { return a.context().op("Min", {a, b}); }
inline Value differ(Value a, Value b) { return a.context().op("Xor", {a, b}); }
inline Value clip(Value x, const Scalar& low, const Scalar& high) { return weave::clip(x.context(), x, low, high); }

// Short formulas

inline Value square(Value x) { return x * x; }
inline Value trunc(Value x) { return where(x < 0, ceil(x), floor(x)); }
/// Whether a float is below zero or is -0, whose reciprocal is. The sign of a NaN is out of ONNX's reach.
inline Value sign_bit(Value x) { return x + 1 / x < 0; }
/// -x where `condition` holds. A product, because onnxruntime's Where drops the sign of a zero.
inline Value negate_if(Value condition, Value x) { return x * where(condition, like(x, -1), like(x, 1)); }
/// 1 for an odd whole number and 0 for an even one, held in a float.
inline Value parity(Value x) { return x - floor(x * 0.5) * 2; }

inline Value expm1(Value x) { return tanh(x * 0.5) * (exp(x) + 1); }

/// Adds back, to first order, what rounding 1 + x loses. That matters only between the clip's bounds.
inline Value log1p(Value x) {
  const Value near = clip(x, -0.5, 1.0);
  const Value rounded = near + 1;
  return log(x + 1) + (near - (rounded - 1)) / rounded;
}

/// Horner's rule, with the constant term first. There are at least two terms.
inline Value polynomial(Value x, const Floats& coefficients) {
  Value sum = like(x, coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = sum * x + coefficients[i];
  return sum;
}

/// A clip by Max and Min, which pass on a NaN in a bound and let `high` win over `low`, as PyTorch does.
inline Value between(Value x, const Arg& low, const Arg& high) {
  if (!low.is_none()) x = maximum(x, low);
  return high.is_none() ? x : minimum(x, high);
}

/// Whether ONNX's Clip means the same. Without a bound it turns an infinity into the largest finite number.
inline bool suits_clip(Value x, const Arg& low, const Arg& high) {
  if (low.is_none() || high.is_none() || x.dtype() == boolean) return false;
  const auto from = like(x, low).number();
  const auto to = like(x, high).number();
  return from && to && *from <= *to;
}

// Declaring operators

/// Declares `NAME(Tensor self) -> Tensor`.
inline Operator unary_op(Pack& pack, const std::string& name) { return pack.op(name + "(Tensor self) -> Tensor"); }

/// Declares `NAME(Tensor self, Tensor other) -> Tensor`, or the same with a Scalar on one side.
inline Operator binary_op(Pack& pack, const std::string& name, const std::string& self = "Tensor",
                          const std::string& other = "Tensor") {
  return pack.op(name + "(" + self + " self, " + other + " other) -> Tensor");
}

/// Declares the overloads NAME.Tensor and NAME.Scalar, with one promotion and one rule.
inline void binary_overloads(Pack& pack, const std::string& name, opw_promotion promotion, const Callback& rule) {
  for (const char* other : {"Tensor", "Scalar"}) {
    binary_op(pack, name + "." + other, "Tensor", other).promotes("self other", promotion).rule(since(9), rule);
  }
}

/// A formula as a rule or an expansion.
inline Callback formula(Value (*function)(Value), const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return {[function](Context&, Value x) { return function(x); }, file, line};
}
inline Callback formula(Value (*function)(Value, Value), const char* file = __builtin_FILE(),
                        int line = __builtin_LINE()) {
  return {[function](Context&, Value a, Value b) { return function(a, b); }, file, line};
}

/// A row of a table of functions of one tensor, with all the names that PyTorch has for it.
struct UnaryFunction {
  std::vector<const char*> names;
  Value (*function)(Value);
};

/// Declares functions that take integers as float32, and compute 16-bit floats in it.
inline void float_functions(Pack& pack, std::initializer_list<UnaryFunction> table, const char* file = __builtin_FILE(),
                            int line = __builtin_LINE()) {
  for (const auto& [names, function] : table) {
    for (const char* name : names) {
      unary_op(pack, name)
          .promotes_to_float("self")
          .computes_in_float32()
          .rule(since(9), formula(function, file, line));
    }
  }
}

}  // namespace opweave::common

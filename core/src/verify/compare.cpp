#include "verify/compare.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "report/escape.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

constexpr double relative_tolerance = 1e-3;
constexpr double relative_tolerance_in_16_bits = 2e-2;
constexpr double least_absolute_tolerance = 2e-6;

std::string list_text(const Shape& numbers) {
  std::vector<std::string> parts;
  for (const std::int64_t number : numbers) parts.push_back(cat(number));
  return cat('[', join(parts, ", "), ']');
}

std::string index_text(std::int64_t flat, Shape shape) {
  for (std::int64_t& size : std::views::reverse(shape)) size = std::exchange(flat, flat / size) % size;
  return list_text(shape);
}

bool dtypes_agree(DType computed, DType expected, const Config& config) {
  // numpy has no bfloat16, so such values arrive as float32.
  return computed == expected || (expected == f32 && (computed == bf16 || (computed == f16 && config.float16))) ||
         (expected == i64 && computed == i32 && config.int32);
}

double median_size(std::vector<double> values) {
  std::erase_if(values, [](double value) { return value == 0 || !std::isfinite(value); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle, {}, [](double value) { return std::abs(value); });
  return std::abs(*middle);
}

/// `allowed` gives the error that an expected value tolerates.
template <class T, class Allowed>
void compare_elements(const std::vector<T>& got, const std::vector<T>& want, const Shape& shape, Allowed allowed,
                      Comparison& result) {
  const auto text = [](T value) {
    return std::integral<T> ? std::to_string(value) : rounded_text(static_cast<double>(value), 6);
  };
  std::size_t differing = 0;
  std::string first;
  for (std::size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    const double gap = std::abs(static_cast<double>(got[i]) - static_cast<double>(want[i]));
    const double error = std::isnan(gap) ? HUGE_VAL : gap;
    result.largest_error = std::max(result.largest_error, error);
    if (std::isfinite(error) && error <= allowed(want[i])) continue;
    if (differing++ == 0) {
      first = cat(index_text(static_cast<std::int64_t>(i), shape), " is ", text(got[i]), " for ", text(want[i]));
    }
  }
  result.matches = differing == 0;
  if (result.matches) return;
  result.detail = cat("largest error ", rounded_text(result.largest_error, 3), "; ", differing, " of ", want.size(),
                      " values differ, the first at ", first);
}

}  // namespace

std::string type_text(const Tensor& tensor) { return cat(tensor.dtype(), list_text(tensor.shape())); }

Comparison compare(const std::string& name, const Tensor& computed, const Tensor& expected, const Config& config) {
  Comparison result{.name = name, .type = type_text(computed), .compared = true};
  if (computed.shape() != expected.shape() || !dtypes_agree(computed.dtype(), expected.dtype(), config)) {
    result.detail = "expected " + type_text(expected);
  } else if (is_floating(expected.dtype())) {
    const std::vector<double> want = expected.reals();
    const bool narrow = config.float16 || bytes_of(computed.dtype()) == 2;
    const double relative = narrow ? relative_tolerance_in_16_bits : relative_tolerance;
    const double absolute = std::max(relative * median_size(want), least_absolute_tolerance);
    const auto allowed = [&](double value) { return absolute + (relative * std::abs(value)); };
    compare_elements(computed.reals(), want, expected.shape(), allowed, result);
  } else {
    compare_elements(
        computed.integers(), expected.integers(), expected.shape(), [](std::int64_t) { return -1.0; }, result);
  }
  return result;
}

}  // namespace opweave::core

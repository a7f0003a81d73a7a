#include "exporter/verify/compare.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Reals = std::vector<double>;

constexpr double relative_tolerance = 1e-3;
constexpr double relative_tolerance_in_16_bits = 2e-2;
constexpr double least_absolute_tolerance = 2e-6;
/// A few disturbed runs do not reach as far as all could.
constexpr int spread_factor = 4;
/// The mildest mask in use is -1e4, and scores are added to it.
constexpr double least_mask = 5e3;
constexpr double lowest_float16 = -65504;

std::string index_text(std::int64_t flat, Shape shape) {
  for (std::int64_t& size : std::views::reverse(shape)) size = std::exchange(flat, flat / size) % size;
  return list_text(shape);
}

bool dtypes_agree(DType computed, DType expected, const Config& config) {
  // numpy has no bfloat16, so such values arrive as float32.
  return computed == expected || (expected == f32 && (computed == bf16 || (computed == f16 && config.float16))) ||
         (expected == i64 && computed == i32 && config.int32);
}

/// Infinite if only one of them is finite, or is a number.
template <class T>
double distance(T a, T b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  const auto gap = static_cast<double>(std::abs(static_cast<long double>(a) - static_cast<long double>(b)));
  return std::isnan(gap) ? HUGE_VAL : gap;
}

double median_of(Reals& sizes) {
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + (std::ssize(sizes) / 2);
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

/// The sizes of an array's finite, non-zero values. Many of one huge size are a mask, and say nothing of the others.
struct Scale {
  double median = 0;
  double mask = HUGE_VAL;  ///< where the masks begin
  double unmasked_median = 0;

  explicit Scale(const Reals& values) {
    Reals sizes;
    for (const double value : values) {
      if (value != 0 && std::isfinite(value)) sizes.push_back(std::abs(value));
    }
    unmasked_median = median = median_of(sizes);
    while (unmasked_median >= least_mask) {
      const double margin = unmasked_median / 10;
      const auto alike = [&](double size) { return std::abs(size - unmasked_median) <= margin; };
      if (4 * std::ranges::count_if(sizes, alike) < std::ssize(sizes)) break;
      mask = unmasked_median - margin;
      std::erase_if(sizes, [&](double size) { return size >= mask; });
      unmasked_median = median_of(sizes);
    }
  }

  [[nodiscard]] double typical_beside(double value) const { return std::abs(value) < mask ? unmasked_median : median; }
  /// Whether a value would drown the others in a sum of squares. Even one mask does.
  [[nodiscard]] bool stands_out(double value) const {
    const bool masked = std::abs(value) >= mask && unmasked_median > 0 && unmasked_median < mask / 100;
    return masked || !std::isfinite(value) || std::abs(value) >= std::max(least_mask, 1e3 * median);
  }
};

double cosine_of(const Reals& got, const Reals& want, const Scale& scale) {
  long double product = 0;
  long double got_squares = 0;
  long double want_squares = 0;
  for (std::size_t i = 0; i < want.size(); ++i) {
    if (scale.stands_out(want[i]) || !std::isfinite(got[i])) continue;
    product += static_cast<long double>(got[i]) * want[i];
    got_squares += static_cast<long double>(got[i]) * got[i];
    want_squares += static_cast<long double>(want[i]) * want[i];
  }
  if (got_squares == 0 || want_squares == 0) return got_squares == want_squares ? 1 : 0;
  return std::clamp(static_cast<double>(product / std::sqrt(got_squares * want_squares)), -1.0, 1.0);
}

/// `allowed` gives the error that an expected value tolerates.
template <class T, class Allowed>
Verdict compare_elements(const std::vector<T>& got, const std::vector<T>& want, const Shape& shape, Allowed allowed,
                         const Reals& spread) {
  const auto text = [](T value) {
    return std::integral<T> ? std::to_string(value) : rounded_text(static_cast<double>(value), 6);
  };
  Verdict verdict;
  Comparison& result = verdict.comparison;
  std::size_t explained = 0;
  std::string first;
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double error = distance(got[i], want[i]);
    if (error == 0) continue;
    result.largest_error = std::max(result.largest_error, error);
    if (std::isfinite(error) && error <= allowed(want[i])) continue;
    // An index that a tie decides may be that of any of the equals, however far away.
    const double moves = spread.size() == want.size() ? spread[i] : 0;
    if (moves > 0 && (std::integral<T> || error <= spread_factor * moves)) {
      ++explained;
    } else if (verdict.differing++ == 0) {
      first = cat(index_text(static_cast<std::int64_t>(i), shape), " is ", text(got[i]), " for ", text(want[i]));
    }
  }
  result.matches = verdict.differing == 0;
  const std::string largest = "largest error " + rounded_text(result.largest_error, 3);
  if (!result.matches) {
    result.detail = cat(largest, "; ", verdict.differing, " of ", want.size(), " values differ, the first at ", first);
  } else if (explained > 0) {
    result.detail = cat(largest, "; ties or rounding decide ", explained, " of ", want.size(), " values");
  }
  return verdict;
}

Verdict compare_floats(const Tensor& computed, const Tensor& expected, const Config& config, const Spread& spread) {
  const Reals got = computed.reals();
  Reals want = expected.reals();
  for (std::size_t i = 0; config.float16 && i < want.size(); ++i) {
    const bool saturated = want[i] < lowest_float16 && std::isfinite(want[i]) && got[i] > 2 * lowest_float16;
    if (saturated) want[i] = lowest_float16;  // a mask
  }
  const Scale scale(want);
  const bool narrow = config.float16 || bytes_of(computed.dtype()) <= 2;
  const double relative = config.verify_rtol.value_or(narrow ? relative_tolerance_in_16_bits : relative_tolerance);
  const bool stated = config.verify_rtol || config.verify_atol;
  const auto allowed = [&](double value) {
    if (config.verify_cosine && !stated && !scale.stands_out(value)) return HUGE_VAL;
    const double absolute = std::max(relative * scale.typical_beside(value), least_absolute_tolerance);
    return config.verify_atol.value_or(absolute) + (relative * std::abs(value));
  };
  // A stated tolerance holds as it is, and what --float16 loses to rounding is what its user wants to know.
  const Reals none;
  Verdict verdict =
      compare_elements(got, want, expected.shape(), allowed, stated || config.float16 ? none : spread.values);
  Comparison& result = verdict.comparison;
  result.cosine = cosine_of(got, want, scale);
  if (config.verify_cosine && result.matches) {
    result.matches = result.cosine >= *config.verify_cosine;
    result.detail = cat("cosine similarity ", rounded_text(result.cosine, 9),
                        result.matches ? "" : cat(", below ", float_text(*config.verify_cosine)), "; largest error ",
                        rounded_text(result.largest_error, 3));
  }
  return verdict;
}

}  // namespace

std::string type_text(const Tensor& tensor) { return cat(tensor.dtype(), list_text(tensor.shape())); }

void Spread::widen(const Tensor& plain, const Tensor& disturbed) {
  count = std::max(count, std::abs(plain.numel() - disturbed.numel()));
  if (plain.shape() != disturbed.shape()) return;
  const Reals before = plain.reals();
  const Reals after = disturbed.reals();
  values.resize(before.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::max(values[i], distance(before[i], after[i]));
}

Verdict compare(const Tensor& computed, const Tensor& expected, const Config& config, const Spread& spread) {
  Verdict verdict;
  const bool same_kind = dtypes_agree(computed.dtype(), expected.dtype(), config);
  if (!same_kind || computed.shape() != expected.shape()) {
    const std::int64_t gap = std::abs(computed.numel() - expected.numel());
    const bool tied = same_kind && computed.shape().size() == expected.shape().size() && gap > 0 &&
                      gap <= spread_factor * spread.count;
    verdict.differing = tied ? 0 : 1;
    verdict.comparison = {.compared = !tied,
                          .detail = cat("expected ", type_text(expected), tied ? ", but ties decide its size" : "")};
  } else {
    const auto nothing = [](std::int64_t) { return 0.0; };
    verdict = is_floating(expected.dtype()) ? compare_floats(computed, expected, config, spread)
                                            : compare_elements(computed.integers(), expected.integers(),
                                                               expected.shape(), nothing, spread.values);
    verdict.comparison.compared = true;
  }
  verdict.comparison.type = type_text(computed);
  return verdict;
}

void merge(Comparison& all, const Comparison& next) {
  if (!next.compared) {
    if (!all.compared) all.detail = next.detail;
    return;
  }
  const bool worse = all.matches && (!next.matches || next.largest_error > all.largest_error);
  if (!all.compared || worse) all.detail = next.detail;
  all.matches = next.matches && (all.matches || !all.compared);
  all.compared = true;
  all.largest_error = std::max(all.largest_error, next.largest_error);
  all.cosine = std::min(all.cosine, next.cosine);
}

}  // namespace opweave::impl

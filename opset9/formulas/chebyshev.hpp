// Evaluates the fitted series of series.hpp.
#pragma once

#include <span>

#include "plugins/common/elementwise.hpp"

namespace opweave::common {

/// A sum of Chebyshev polynomials over the interval from `low` to `high`.
struct Series {
  double low;
  double high;
  std::span<const double> terms;

  /// By Clenshaw's recurrence, with only the terms that show in the dtype of `x`.
  Value operator()(Value x) const {
    const double negligible = std::abs(terms[0]) * format_of(x.dtype()).epsilon() / 8;
    std::size_t last = terms.size() - 1;
    while (last > 1 && std::abs(terms[last]) < negligible) --last;
    const Value t = (x - (low + high) / 2) * (2 / (high - low));
    const Value twice = t * 2;
    Value current = like(x, terms[last]);
    Value previous = like(x, 0);
    for (std::size_t k = last - 1; k > 0; --k) previous = std::exchange(current, twice * current - previous + terms[k]);
    return t * current - previous + terms[0];
  }
};

}  // namespace opweave::common

// The values that a tensor has taken during calibration.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace opweave::quantize {

/// Always includes 0.
struct Range {
  float lowest = 0;
  float highest = 0;
};

/// Its bins are the leading bits of a float, so it needs no range beforehand, and the order of the data does not
/// matter.
class Histogram {
 public:
  void add(std::span<const float> values);

  [[nodiscard]] bool is_finite() const;
  /// The range that holds `percentile` percent of the values' sizes; with 100, all of them.
  [[nodiscard]] Range range(double percentile) const;

 private:
  std::vector<std::uint64_t> counts_;
  Range extremes_;
};

}  // namespace opweave::quantize

// The figures that packs have measured, arranged for a reader.
#pragma once

#include <opweave/report.hpp>

namespace opweave::impl {

/// The metrics of one name.
struct MetricGroup {
  std::string name;
  std::vector<Metric> metrics;  ///< in the order in which they were given
};

/// Without the two sizes.
std::vector<MetricGroup> metric_groups(const Report& report);
/// "538 MiB before, 101 MiB after", or "" if no pack has changed the weights.
std::string weight_sizes_text(const Report& report);
/// The three highest, as in "0.09 in a.weight, 0.08 in b.weight, 0.08 in c.weight; 208 more, down to 0.005".
std::string summary_text(const MetricGroup& group);

}  // namespace opweave::impl

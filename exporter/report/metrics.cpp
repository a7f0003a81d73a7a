#include "exporter/report/metrics.hpp"

#include <algorithm>

#include "ir/onnx/weight_bytes.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {

std::vector<MetricGroup> metric_groups(const Report& report) {
  std::vector<MetricGroup> groups;
  for (const Metric& metric : report.metrics) {
    if (metric.name == bytes_before || metric.name == bytes_after) continue;
    const auto found = std::ranges::find(groups, metric.name, &MetricGroup::name);
    (found != groups.end() ? *found : groups.emplace_back(metric.name)).metrics.push_back(metric);
  }
  return groups;
}

std::string weight_sizes_text(const Report& report) {
  const auto before = std::ranges::find(report.metrics, bytes_before, &Metric::name);
  const auto after = std::ranges::find(report.metrics, bytes_after, &Metric::name);
  if (before == report.metrics.end() || after == report.metrics.end()) return "";
  return cat(size_text(static_cast<std::uint64_t>(before->value)), " before, ",
             size_text(static_cast<std::uint64_t>(after->value)), " after");
}

std::string summary_text(const MetricGroup& group) {
  constexpr std::size_t shown = 3;
  constexpr int digits = 4;
  std::vector<Metric> metrics = group.metrics;
  const bool is_long = metrics.size() > shown;
  if (is_long) std::ranges::stable_sort(metrics, std::greater(), &Metric::value);
  const std::string lowest = rounded_text(metrics.back().value, digits);
  const std::string highest = rounded_text(metrics.front().value, digits);
  if (is_long && lowest == highest) return cat(lowest, " in all ", metrics.size());
  std::vector<std::string> parts;
  for (const Metric& metric : std::span(metrics).first(std::min(shown, metrics.size()))) {
    parts.push_back(cat(rounded_text(metric.value, digits), metric.subject.empty() ? "" : " in ", metric.subject));
  }
  return cat(join(parts, ", "), is_long ? cat("; ", metrics.size() - shown, " more, down to ", lowest) : "");
}

}  // namespace opweave::impl

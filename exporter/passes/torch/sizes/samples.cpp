#include "exporter/passes/torch/sizes/samples.hpp"

#include <algorithm>
#include <cmath>

#include "support/cancellation.hpp"

namespace opweave::impl {
namespace {

constexpr std::int64_t largest_size = std::int64_t{1} << 32;
/// A remainder turns without end.
constexpr int most_turns = 6;

bool mentions(Sym size, Sym symbol) { return std::ranges::count(symbols_in(size), symbol) > 0; }

}  // namespace

std::set<Samples::Direction> Samples::directions_of(const Formula& formula) const {
  std::set<Direction> directions;
  std::set<std::size_t> roots;
  const std::vector<Sym> symbols = symbols_in(formula);
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    if (std::ranges::count(symbols, sizes_[i].own) == 0) continue;
    for (std::size_t other = 0; other < sizes_.size(); ++other) {
      if (mentions(sizes_[i].assumed, sizes_[other].own)) roots.insert(other);
      const bool merged = other != i && (mentions(sizes_[i].assumed, sizes_[other].own) ||
                                         mentions(sizes_[other].assumed, sizes_[i].own));
      if (merged) directions.emplace(std::vector{i}, false);
    }
  }
  for (const std::size_t root : roots) directions.emplace(std::vector{root}, true);
  if (!roots.empty()) directions.emplace(std::vector(roots.begin(), roots.end()), true);
  return directions;
}

Point Samples::point_at(const Direction& direction, std::int64_t size) const {
  poll_cancellation();
  Point point;
  for (const InputSize& each : sizes_) point.set(each.own, each.example);
  for (const std::size_t changed : direction.first) point.set(sizes_[changed].own, size);
  for (const InputSize& each : sizes_) {
    if (direction.second && each.assumed != each.own) point.set(each.own, point.value(each.assumed).value_or(-1));
  }
  for (const auto& [symbol, number] : definitions_) {
    if (const std::optional<double> value = point.value(number); value && std::abs(*value) < 0x1p62)
      point.set(symbol, static_cast<std::int64_t>(*value));
  }
  return point;
}

void Samples::add(const Direction& direction, std::int64_t size) {
  Line& line = lines_[direction];
  if (size < 0 || size > largest_size || line.contains(size)) return;
  Point point = point_at(direction, size);
  if (std::ranges::all_of(sizes_, [&](const InputSize& each) { return point.value(each.own) >= 0; })) {
    line.emplace(size, Sample{std::move(point), size});
  }
}

void Samples::add_usual_sizes(const Direction& direction) {
  const std::int64_t example = std::min(sizes_[direction.first.front()].example, largest_size);
  for (std::int64_t step = 0; step < 9; ++step) {
    for (const std::int64_t size : {step, example + step - 4, example * step}) add(direction, size);
  }
  for (std::int64_t size = 8; size <= largest_size; size *= size < 4096 ? 2 : 16) {
    for (const std::int64_t near : {size, (3 * size / 2) + 1, example + size}) add(direction, near);
  }
}

void Samples::add_turns(const Direction& direction, const Formula& formula) {
  if (!formula.is_comparison()) {
    for (const Formula& part : formula.operands) add_turns(direction, part);
    return;
  }
  std::vector<std::pair<std::int64_t, std::optional<int>>> orders;
  for (const auto& [size, sample] : lines_[direction]) orders.emplace_back(size, sample.point.order(formula));
  int turns = 0;
  for (std::size_t i = 1; i < orders.size() && turns < most_turns; ++i) {
    auto [before, order] = orders[i - 1];
    if (orders[i].second == order) continue;
    std::int64_t after = orders[i].first;
    ++turns;
    while (after - before > 1) {
      const std::int64_t middle = before + ((after - before) / 2);
      (point_at(direction, middle).order(formula) == order ? before : after) = middle;
    }
    for (const std::int64_t size : {before - 1, before, after, after + 1}) add(direction, size);
  }
}

std::vector<Sample*> Samples::around(const Formula& formula) {
  std::vector<Sample*> found;
  for (const Direction& direction : directions_of(formula)) {
    if (!lines_.contains(direction)) add_usual_sizes(direction);
    add_turns(direction, formula);
    for (auto& [size, sample] : lines_[direction]) found.push_back(&sample);
  }
  return found;
}

}  // namespace opweave::impl

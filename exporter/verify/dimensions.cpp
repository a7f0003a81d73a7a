#include "exporter/verify/dimensions.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "exporter/verify/bounds.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t most_probes = 64;
constexpr std::int64_t largest_size = std::int64_t{1} << 24;
/// How far from its start a dimension is searched for a remainder to change.
constexpr std::int64_t longest_period = 256;
// A probe may make a tensor this large, and all may make this much. Beside a large start the factors count instead.
constexpr double largest_tensor = 1 << 27;
constexpr double largest_tensor_factor = 4;
constexpr double total_bytes = 8.0 * (1 << 30);
constexpr double total_factor = 32;
/// For dimensions without an example. A first axis is mostly a batch, and stays at the first of them.
constexpr std::array<std::int64_t, 7> guesses{4, 16, 32, 64, 224, 512, 1};

Probe with(Probe point, std::size_t index, std::int64_t size) {
  point[index] = size;
  return point;
}

}  // namespace

std::optional<std::int64_t> evaluated(Sym size, const Bindings& sizes) {
  try {
    const std::optional<Sym> value = substitute(size, sizes);
    return value && value->known() ? std::optional(value->value()) : std::nullopt;
  } catch (const Decline&) {
    return std::nullopt;
  }
}

Dimensions::Dimensions(const Subject& subject) : subject_(subject) {
  for (std::size_t i = 0; i < subject.required_inputs().size(); ++i) {
    const RecordedType& source = subject.source_type(i);
    if (source.kind == OPW_SIZE && source.value) places_.push_back({*source.value, i, std::nullopt});
    const Dims dims = subject.required_inputs()[i]->type.dims.value_or(Dims{});
    for (std::size_t axis = 0; axis < dims.size(); ++axis) places_.push_back({dims[axis], i, axis});
  }
  // Symbols go first, so that an expression is a dimension of its own only if it does not follow from them.
  std::ranges::stable_partition(places_, [](const Dimension& place) { return is_symbol(place.size); });
  for (const Dimension& place : places_) {
    if (!evaluated(place.size, bind(Probe(count(), guesses.front())))) dimensions_.push_back(place);
  }
}

Bindings Dimensions::bind(const Probe& point) const {
  Bindings sizes;
  for (std::size_t i = 0; i < count(); ++i) sizes.emplace(dimensions_[i].size.expr()->id, point[i]);
  return sizes;
}

std::optional<std::int64_t> Dimensions::size_in(const Tensors& inputs, const Dimension& place) {
  const TensorPtr& input = inputs[place.input];
  if (!input) return std::nullopt;
  if (!place.axis) return input->numel() == 1 ? std::optional(input->integers().front()) : std::nullopt;
  return *place.axis < input->shape().size() ? std::optional(input->shape()[*place.axis]) : std::nullopt;
}

Bindings Dimensions::measure(const Tensors& inputs) const {
  Bindings sizes;
  for (const Dimension& dimension : dimensions_) {
    std::set<std::int64_t> seen;
    for (const Dimension& place : places_) {
      if (const auto size = place.size == dimension.size ? size_in(inputs, place) : std::nullopt) seen.insert(*size);
    }
    if (seen.size() == 1) sizes.emplace(dimension.size.expr()->id, *seen.begin());
  }
  return sizes;
}

std::vector<Probe> Dimensions::starts(const Tensors& examples) const {
  std::vector<Probe> points;
  for (const bool from_examples : {true, false}) {
    for (const std::int64_t guess : guesses) {
      Probe point;
      for (const Dimension& dimension : dimensions_) {
        const auto size = from_examples ? size_in(examples, dimension) : std::nullopt;
        point.push_back(size.value_or(dimension.axis == 0U && count() > 1 ? std::min(guess, guesses.front()) : guess));
      }
      if (points.empty() || (std::ranges::count(points, point) == 0 && cost(point).largest <= largest_tensor))
        points.push_back(std::move(point));
    }
  }
  return points;
}

Dimensions::Cost Dimensions::cost(const Probe& point) const {
  const Bindings sizes = bind(point);
  std::map<const Expr*, double> known;
  Cost cost;
  const auto add = [&](const Value* value) {
    if (value == nullptr || !value->type.dims) return;
    double bytes = bytes_of(value->type.dtype);
    for (const Sym dim : *value->type.dims) {
      if (!dim.known() && !known.contains(dim.expr()))
        known[dim.expr()] = std::abs(static_cast<double>(evaluated(dim, sizes).value_or(1)));
      bytes *= dim.known() ? static_cast<double>(dim.value()) : known[dim.expr()];
    }
    cost = {std::max(cost.largest, bytes), cost.total + bytes};
  };
  std::ranges::for_each(subject_.required_inputs(), add);
  for_each_node(subject_.model.main(), [&](const Node& node) { std::ranges::for_each(node.outputs, add); });
  return cost;
}

/// The sizes of one dimension between which `bound` changes its sign.
Probe Dimensions::sides(Sym bound, const Probe& start, std::size_t index) const {
  const auto sign = [&](std::int64_t size) {
    return evaluated(bound, bind(with(start, index, size))).value_or(unbounded) <=> 0;
  };
  Probe sizes;
  // Most bounds rise or fall throughout: they reach 0, and then leave it.
  for (std::int64_t from = 1; sizes.size() < 4 && sign(from) != sign(largest_size);) {
    from = *std::ranges::partition_point(std::views::iota(from, largest_size + 1),
                                         [&, first = sign(from)](std::int64_t size) { return sign(size) == first; });
    sizes.insert(sizes.end(), {from - 1, from});
  }
  for (std::int64_t size = start[index] + 1; size <= start[index] + longest_period; ++size) {
    if (sign(size) == sign(start[index])) continue;
    sizes.push_back(size);
    break;
  }
  return sizes;
}

Probes Dimensions::around(const Probe& start) const {
  std::vector<Probe> wanted;
  const auto each_and_all = [&](const std::function<std::int64_t(std::int64_t)>& change) {
    Probe all;
    for (std::size_t i = 0; i < count(); ++i) wanted.push_back(with(start, i, all.emplace_back(change(start[i]))));
    wanted.push_back(std::move(all));  // for dimensions that can only change together
  };
  each_and_all([](std::int64_t) { return 1; });
  each_and_all([](std::int64_t) { return 2; });
  each_and_all([](std::int64_t size) { return size + 1; });
  for (const Sym bound : bounds_of(subject_.program)) {
    const std::vector<Sym> symbols = symbols_in(bound);
    for (std::size_t i = 0; i < count() && evaluated(bound, bind(start)); ++i) {
      if (std::ranges::find_first_of(symbols, symbols_in(dimensions_[i].size)) == symbols.end()) continue;
      for (const std::int64_t size : sides(bound, start, i)) wanted.push_back(with(start, i, size));
    }
  }
  each_and_all([](std::int64_t size) { return 2 * size; });
  each_and_all([](std::int64_t size) { return size - 1; });

  const Cost usual = cost(start);
  double room = std::max(total_bytes, total_factor * usual.total);
  std::set<Probe> seen{start};
  Probes probes;
  for (const Probe& point : wanted) {
    const auto is_empty = [&](const Dimension& place) {
      return place.axis && !place.size.known() && evaluated(place.size, bind(point)) < 1;
    };
    if (!seen.insert(point).second || std::ranges::any_of(places_, is_empty)) continue;
    const Cost needed = probes.points.size() < most_probes ? cost(point) : Cost{.total = HUGE_VAL};
    const bool affordable =
        needed.total <= room && needed.largest <= std::max(largest_tensor, largest_tensor_factor * usual.largest);
    (affordable ? probes.points : probes.left_out).push_back(point);
    if (affordable) room -= needed.total;
  }
  return probes;
}

std::string Dimensions::text(const std::vector<Probe>& points, const Probe& start) const {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < count(); ++i) {
    std::set<std::int64_t> sizes;
    for (const Probe& point : points) sizes.insert(point[i]);
    if (!start.empty()) sizes.erase(start[i]);
    std::vector<std::string> numbers;
    numbers.reserve(sizes.size());
    for (const std::int64_t size : sizes) numbers.push_back(cat(size));
    if (!numbers.empty()) parts.push_back(cat(name(i), '=', join(numbers, ",")));
  }
  return join(parts, " ");
}

}  // namespace opweave::impl

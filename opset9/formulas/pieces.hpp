// Reading and writing a few slices of a tensor that earlier writes have put together.
//
// A write makes a Concat of what it leaves and what it brings. If the next one cut that up again, a row of n writes
// would copy the tensor n times. So reads and writes go to the parts, and most of those Concats are never computed.
#pragma once

#include "plugins/common/shapes.hpp"

namespace opweave::opset9::pieces {

using namespace common;

/// The tensors of static length that `x` joins along the axis, or none.
inline Values joined_parts(Context& cx, Value x, std::int64_t axis) {
  const OnnxNode node = cx.producer(x);
  if (node.op != "Concat" || x.axis(node.attribute("axis").as<std::int64_t>()) != axis) return {};
  const auto is_static = [&](Value part) { return part.has_rank() && part.size(axis).known(); };
  return std::ranges::all_of(node.inputs, is_static) ? node.inputs : Values{};
}

/// If `x` is a run of another tensor's slices along the axis: that tensor, and where the run starts.
inline std::optional<std::pair<Value, std::int64_t>> sliced_from(Context& cx, Value x, std::int64_t axis) {
  const OnnxNode node = cx.producer(x);
  if (node.op != "Slice" || !node.inputs[0].has_rank()) return std::nullopt;
  const auto only = [&](const char* attribute, std::size_t input) -> std::optional<double> {
    if (input < node.inputs.size() && node.inputs[input]) return node.inputs[input].number();
    const Arg list = node.attribute(attribute);
    return list.is_container() && list.size() == 1 ? std::optional(list[0].as<double>()) : std::nullopt;
  };
  const std::optional<double> start = only("starts", 1);
  const bool plain_steps = node.inputs.size() < 5 || !node.inputs[4] || only("steps", 4) == 1;
  if (!start || *start < 0 || only("axes", 3) != static_cast<double>(axis) || !plain_steps) return std::nullopt;
  return std::pair(node.inputs[0], static_cast<std::int64_t>(*start));
}

/// Tensors that join into the slices of `x` from `first` up to `end`. The axis has a static length.
inline Values cut(Context& cx, Value x, std::int64_t axis, std::int64_t first, std::int64_t end) {
  Values found;
  std::int64_t start = 0;
  for (const Value& part : joined_parts(cx, x, axis)) {
    const std::int64_t length = *part.size(axis);
    const std::int64_t from = std::max<std::int64_t>(first - start, 0);
    const std::int64_t to = std::min(end - start, length);
    if (from < to) found = joined(found, to - from == length ? Values{part} : cut(cx, part, axis, from, to));
    start += length;
  }
  if (!found.empty() || first == end) return found;
  const auto [source, offset] = sliced_from(cx, x, axis).value_or(std::pair(x, 0));
  return {stretch(cx, source, axis, offset + first, end - first)};
}

/// Joins the shortest runs of neighbours until few parts are left, so that each write costs the export about the same.
inline Value join(Context& cx, Values parts, std::int64_t axis) {
  constexpr std::int64_t most_parts = 32;
  constexpr std::int64_t run = 8;
  while (std::ssize(parts) > most_parts) {
    Ints starts{0};
    for (const Value& part : parts) starts.push_back(starts.back() + *part.size(axis));
    const auto length_from = [&](std::int64_t i) { return starts[i + run] - starts[i]; };
    const auto first = parts.begin() + std::ranges::min(count_up(0, std::ssize(parts) - run + 1), {}, length_from);
    *first = weave::concat(cx, {first, first + run}, axis);
    parts.erase(first + 1, first + run);
  }
  return weave::concat(cx, parts, axis);
}

/// A small share of a tensor that was joined, taken from its parts. False for any other read.
inline Value read_from_parts(Context& cx, Value x, std::int64_t axis, SymInt first, SymInt count) {
  constexpr std::int64_t least_ratio = 8;
  const SymInt length = x.size(axis);
  if (!all_known({length, first, count}) || *first < 0 || *count < 1 || *count > *length / least_ratio ||
      *first > *length - *count || joined_parts(cx, x, axis).empty()) {
    return {};
  }
  return cx.assume_shape(join(cx, cut(cx, x, axis, *first, *first + *count), axis), shape_with(x, axis, {count}));
}

}  // namespace opweave::opset9::pieces

#include "ir/onnx/operands.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// No tensor is this long, so a bound beyond it means the end of any axis.
constexpr std::int64_t far = std::int64_t{1} << 60;

bool is_far_before(Sym index) { return index.known() && index.value() <= -far; }
bool is_far_behind(Sym index) { return index.known() && index.value() >= far; }

/// `index` counted from the front, and at least `floor`. None if its sign is unknown.
std::optional<Sym> from_front(Sym index, Sym length, std::int64_t floor) {
  if (is_far_before(index)) return floor;
  if (is_far_behind(index) || index == length) return length;
  if (index.lowest() >= 0) return index;
  if (index.highest() < 0) return max(index + length, floor);
  // Such an index is negative only on an empty axis, where nothing is kept anyway.
  if ((index - length).lowest() >= -1) return max(index, 0);
  return std::nullopt;
}

Sym steps_in(Sym distance, std::int64_t step) {
  return step >= far ? min(distance, 1) : floor_div(distance + (step - 1), step);
}

Cut cut_of(std::size_t axis, Sym length, Sym start, Sym end, std::int64_t step) {
  Cut cut{.axis = axis, .step = step};
  const auto first = from_front(start, length, 0);
  const auto last = from_front(end, length, step > 0 ? 0 : -1);
  if (!first || !last) return cut;
  if (step > 0) {
    const Sym stop = min(*last, length);
    cut.first = *first;
    cut.count = steps_in(*first == 0 ? stop : max(stop - *first, 0), step);
  } else if (!is_far_behind(end)) {  // runtimes disagree on that end
    cut.first = start == -1 ? length - 1 : min(*first, length - 1);
    const Sym distance = *cut.first - *last;
    cut.count = steps_in(distance == length ? length : max(distance, 0), -std::max(step, -far));
  }
  return cut;
}

bool is_same(const Attribute& a, const Attribute& b) {
  if (a.name != b.name || a.value.index() != b.value.index()) return false;
  if (const auto* tensor = std::get_if<TensorPtr>(&a.value)) return identical(**tensor, *std::get<TensorPtr>(b.value));
  const auto* real = std::get_if<float>(&a.value);
  return a.value == b.value && (real == nullptr || std::signbit(*real) == std::signbit(std::get<float>(b.value)));
}

}  // namespace

std::size_t axis_of(const Node& node, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) throw PluginError(cat(node.op, " has the axis ", axis, " for a rank of ", rank));
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::string_view text_of(const Node& node, std::string_view attribute, std::string_view fallback) {
  const auto* text = node.attribute<std::string>(attribute);
  return text != nullptr ? std::string_view(*text) : fallback;
}

float real_of(const Node& node, std::string_view attribute, float fallback) {
  const auto* real = node.attribute<float>(attribute);
  return real != nullptr ? *real : fallback;
}

std::vector<std::int64_t> list_of(const Node& node, std::string_view attribute, std::size_t count,
                                  std::int64_t fallback) {
  const auto* list = node.attribute<std::vector<std::int64_t>>(attribute);
  if (list == nullptr) return std::vector<std::int64_t>(count, fallback);  // NOLINT(modernize-return-braced-init-list)
  if (list->size() != count) throw PluginError(cat(node.op, " needs ", count, " ", attribute, ", not ", list->size()));
  return *list;
}

bool is_given(const Node& node, std::string_view attribute, std::size_t input) {
  return node.input(input) != nullptr || node.attribute<std::vector<std::int64_t>>(attribute) != nullptr;
}

std::optional<Dims> sizes_in(const Node& node, std::string_view attribute, std::size_t input) {
  if (const auto* list = node.attribute<std::vector<std::int64_t>>(attribute)) return Dims(list->begin(), list->end());
  return sizes_in(node.input(input));
}

std::optional<double> only_element(const Value* value) {
  if (value == nullptr || !value->is_constant() || value->data->numel() != 1) return std::nullopt;
  if (is_float8(value->type.dtype)) return std::nullopt;
  return value->data->reals().front();
}

std::optional<std::vector<Cut>> cuts_of(const Node& slice) {
  const Dims& dims = slice.inputs[0]->type.dims.value();
  const auto starts = sizes_in(slice, "starts", 1);
  const auto ends = sizes_in(slice, "ends", 2);
  auto axes = integers_in(slice, "axes", 3);
  if (!is_given(slice, "axes", 3) && starts) {
    axes.emplace(starts->size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (!axes) return std::nullopt;
  const auto steps = slice.input(4) != nullptr ? sizes_in(slice.input(4)) : Dims(axes->size(), 1);
  for (const auto* list : {&starts, &ends, &steps}) {
    if (*list && (*list)->size() != axes->size())
      throw PluginError("Slice needs a start, an end and a step for each axis");
  }
  std::vector<Cut> cuts;
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const std::size_t axis = axis_of(slice, (*axes)[i], dims.size());
    if (steps && (*steps)[i] == 0) throw PluginError("Slice has a step of 0");
    const bool readable = starts && ends && steps && (*steps)[i].known();
    const std::int64_t step = steps && (*steps)[i].known() ? (*steps)[i].value() : 1;
    cuts.push_back(readable ? cut_of(axis, dims[axis], (*starts)[i], (*ends)[i], step)
                            : Cut{.axis = axis, .step = step});
  }
  return cuts;
}

std::optional<Dims> pads_of(const Node& pad) {
  const std::size_t rank = pad.inputs[0]->type.dims.value().size();
  auto amounts = sizes_in(pad, "pads", 1);
  const auto axes = integers_in(pad, "axes", 3);
  if (!amounts || (pad.input(3) != nullptr && !axes)) return std::nullopt;
  const std::size_t count = axes ? axes->size() : rank;
  if (amounts->size() != 2 * count) throw PluginError(cat("Pad needs ", 2 * count, " amounts, not ", amounts->size()));
  if (!axes) return amounts;
  Dims pads(2 * rank, 0);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t axis = axis_of(pad, (*axes)[i], rank);
    pads[axis] = (*amounts)[i];
    pads[rank + axis] = (*amounts)[count + i];
  }
  return pads;
}

std::optional<std::vector<bool>> reduced_axes(const Node& reduction) {
  const std::size_t rank = reduction.inputs[0]->type.dims.value().size();
  const auto axes = integers_in(reduction, "axes", 1);
  if (!axes && is_given(reduction, "axes", 1)) return std::nullopt;
  if (!axes || axes->empty()) return std::vector<bool>(rank, reduction.integer("noop_with_empty_axes", 0) == 0);
  std::vector<bool> reduced(rank, false);
  for (const std::int64_t axis : *axes) reduced[axis_of(reduction, axis, rank)] = true;
  return reduced;
}

std::vector<std::int64_t> order_of(const Node& transpose) {
  if (const auto* order = transpose.attribute<std::vector<std::int64_t>>("perm")) return *order;
  std::vector<std::int64_t> reversed(transpose.inputs[0]->type.dims.value().size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return reversed;
}

bool computes_the_same(const Node& a, const Node& b) {
  return a.op == b.op && a.domain == b.domain && a.inputs == b.inputs &&
         std::ranges::equal(a.attributes, b.attributes, is_same);
}

std::size_t hash_of(const Node& node) {
  std::size_t hash = std::hash<std::string>()(node.op);
  const auto mix = [&](std::size_t value) { hash = (hash * 1099511628211U) ^ value; };
  for (const Value* input : node.inputs) mix(input != nullptr ? input->id + 1 : 0);
  for (const Attribute& attribute : node.attributes) {
    if (const auto* number = std::get_if<std::int64_t>(&attribute.value)) mix(std::hash<std::int64_t>()(*number));
    if (const auto* real = std::get_if<float>(&attribute.value)) mix(std::hash<float>()(*real));
    if (const auto* tensor = std::get_if<TensorPtr>(&attribute.value)) mix(hash_of(**tensor));
    if (const auto* graph = std::get_if<Graph*>(&attribute.value)) mix(std::hash<Graph*>()(*graph));
    if (const auto* numbers = std::get_if<std::vector<std::int64_t>>(&attribute.value)) {
      for (const std::int64_t number : *numbers) mix(std::hash<std::int64_t>()(number));
    }
  }
  return hash;
}

}  // namespace opweave::impl

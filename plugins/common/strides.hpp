// What recorded strides say about a tensor's memory. An answer holds for all sizes, or for all but a few that
// `require_copy` rules out, or the question is declined.
#pragma once

#include "shapes.hpp"

namespace opweave::common {

/// Whether `to` copies a tensor for the sake of this device. A tensor's own device is never "cpu:0".
inline bool moves_to(const Arg& device) {
  const auto name = device.value_or<std::string_view>("cpu");
  if (name != "cpu" && !name.starts_with("cpu:")) decline("it copies only if the tensor was on another device");
  return name != "cpu";
}

/// The sizes and strides of a source tensor.
class Memory {
 public:
  explicit Memory(const Arg& tensor) {
    const Type type = tensor.type();
    if (!type.shape || !type.strides) decline("needs the strides of its input");
    shape_ = Arg(*type.shape).as<Sizes>();
    strides_ = Arg(*type.strides).as<Sizes>();
  }

  [[nodiscard]] const Sizes& shape() const { return shape_; }

  /// The axes from the longest stride to the shortest, as far as that can be told.
  [[nodiscard]] Ints order() const {
    Ints axes = count_up(0, std::ssize(shape_));
    std::ranges::stable_sort(axes, std::greater{}, [&](std::int64_t axis) { return strides_[axis].lowest(); });
    // The bounds of dynamic strides say little, so each axis that adjoins the one inside it moves next to that one.
    std::int64_t inner = element;
    for (auto place = axes.rbegin(); place != axes.rend(); ++place) {
      const auto next = std::find_if(place, axes.rend(), [&](std::int64_t axis) {
        return shape_[axis].highest() > 1 && adjoin(axis, inner) == Answer::yes;
      });
      if (next == axes.rend()) break;
      std::rotate(place, next, next + 1);
      inner = *place;
    }
    return axes;
  }

  /// Whether the elements lie without gaps, with the axes in this order from the outermost.
  [[nodiscard]] bool is_dense(const Ints& order) const { return !gap_in(order); }

  [[nodiscard]] bool is_contiguous() const { return is_dense(count_up(0, std::ssize(shape_))); }

  /// Whether a reshape needs no copy: wherever the strides jump, an axis of the new shape must end.
  [[nodiscard]] bool can_view_as(const Sizes& shape) const { return !gap_within(shape); }

  /// Makes the model fail where `result` would be no copy of this tensor. `sizes` are the tensor's own at run time.
  void require_copy(Context& cx, const Sizes& sizes, const Memory& result) const {
    const std::optional<Gap> gap = same(shape_, result.shape_) ? gap_in(result.order()) : gap_within(result.shape_);
    if (!gap) return;
    const auto [outer, inner] = *gap;
    const auto apply = [&](const char* op, const Arg& a, const Arg& b) { return cx.call<Arg>(op, {a, b}); };
    cx.require(sizes[outer], "!=", 1);
    if (inner != element) cx.require(sizes[inner], "!=", 1);
    const SymInt width = strides_[outer] - (inner != element ? strides_[inner] * sizes[inner] : 1);
    if (width.lowest() > 0 || width.highest() < 0) return;
    cx.require(apply("_operator::or_", apply("_operator::ne", width, 0), apply("_operator::eq", product(sizes), 0)),
               "a tensor is copied, and not viewed, before it is written");
  }

 private:
  enum class Answer : std::uint8_t { no, depends, yes };
  /// Stands for a single element, as an axis inside all others.
  static constexpr std::int64_t element = -1;

  /// Two axes that do not adjoin.
  struct Gap {
    std::int64_t outer;
    std::int64_t inner;
  };

  /// Two different products of sizes count as unequal, though they meet where a size is 1.
  static Answer are_equal(SymInt a, SymInt b) {
    if (a.same_as(b)) return Answer::yes;
    const bool one_sided =
        (a - b).lowest() > std::numeric_limits<std::int64_t>::min() || (a - b).highest() < weave::to_end;
    return one_sided || (a.lowest() == 0 && b.lowest() == 0) ? Answer::no : Answer::depends;
  }

  [[nodiscard]] Ints without_units(Ints axes) const {
    std::erase_if(axes, [&](std::int64_t axis) { return shape_[axis].highest() <= 1; });
    return axes;
  }

  /// Whether one step along `outer` goes just past the whole of `inner`.
  [[nodiscard]] Answer adjoin(std::int64_t outer, std::int64_t inner) const {
    if (inner == element) return are_equal(strides_[outer], 1);
    const auto past = [&](SymInt size) { return are_equal(strides_[outer], strides_[inner] * size); };
    const Answer plain = past(shape_[inner]);
    return past(max(shape_[inner], 1)) == Answer::yes ? Answer::yes : plain;
  }

  [[nodiscard]] std::optional<Gap> gap_in(const Ints& order) const {
    Ints axes = without_units(order);
    axes.push_back(element);
    return find_gap(axes, [](std::int64_t) { return Answer::no; });
  }

  [[nodiscard]] std::optional<Gap> gap_within(const Sizes& shape) const {
    return find_gap(without_units(count_up(0, std::ssize(shape_))), [&](std::int64_t axis) {
      const SymInt outer = product(part(shape_, 0, axis + 1));
      Answer answer = Answer::no;
      for (std::int64_t end = 0; end <= std::ssize(shape); ++end) {
        answer = std::max(answer, are_equal(outer, product(part(shape, 0, end))));
      }
      return answer;
    });
  }

  /// Of several gaps, the one that the fewest sizes can close by being 1. The first axis is most often a batch of 1.
  template <class Excused>
  [[nodiscard]] std::optional<Gap> find_gap(const Ints& axes, const Excused& excused) const {
    if (product(shape_).is(0)) return std::nullopt;
    const auto may_be_unit = [&](std::int64_t axis) { return axis != element && shape_[axis].lowest() <= 1 ? 1 : 0; };
    const auto weakness = [&](const Gap& gap) { return may_be_unit(gap.outer) + may_be_unit(gap.inner); };
    std::optional<Gap> best;
    bool depends = false;
    for (std::size_t i = 0; i + 1 < axes.size(); ++i) {
      const Gap gap{axes[i], axes[i + 1]};
      const Answer answer = std::max(adjoin(gap.outer, gap.inner), excused(gap.outer));
      depends = depends || answer == Answer::depends;
      if (answer == Answer::no && (!best || weakness(gap) <= weakness(*best))) best = gap;
    }
    if (!best && depends) decline("the order of its elements in memory depends on a dynamic size");
    return best;
  }

  Sizes shape_;
  Sizes strides_;
};

}  // namespace opweave::common

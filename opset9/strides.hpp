// What recorded strides say about a tensor's memory. An answer holds for all sizes, or the question is declined.
#pragma once

#include "layout.hpp"

namespace opweave::layout {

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

  /// The axes from the longest stride to the shortest, as far as their bounds tell.
  [[nodiscard]] Ints order() const {
    Ints axes = count_up(0, std::ssize(shape_));
    std::ranges::stable_sort(axes, std::greater{}, [&](std::int64_t axis) { return strides_[axis].lowest(); });
    return axes;
  }

  /// Whether the elements lie without gaps, with the axes in this order from the outermost.
  [[nodiscard]] bool is_dense(const Ints& order) const {
    Ints axes = without_units(order);
    axes.push_back(element);
    return all_adjoin(axes, [](std::size_t) { return Answer::no; });
  }

  [[nodiscard]] bool is_contiguous() const { return is_dense(count_up(0, std::ssize(shape_))); }

  /// Whether a reshape needs no copy: wherever the strides jump, an axis of the new shape must end.
  [[nodiscard]] bool can_view_as(const Sizes& shape) const {
    const Ints axes = without_units(count_up(0, std::ssize(shape_)));
    return all_adjoin(axes, [&](std::size_t i) {
      const SymInt outer = product(part(shape_, 0, axes[i] + 1));
      Answer answer = Answer::no;
      for (std::int64_t end = 0; end <= std::ssize(shape); ++end) {
        answer = std::max(answer, are_equal(outer, product(part(shape, 0, end))));
      }
      return answer;
    });
  }

 private:
  enum class Answer : std::uint8_t { no, depends, yes };
  /// Stands for a single element, as an axis inside all others.
  static constexpr std::int64_t element = -1;

  static Answer are_equal(SymInt a, SymInt b) {
    if (a.same_as(b)) return Answer::yes;
    return (a - b).lowest() > 0 || (a - b).highest() < 0 ? Answer::no : Answer::depends;
  }

  [[nodiscard]] Ints without_units(Ints axes) const {
    std::erase_if(axes, [&](std::int64_t axis) { return shape_[axis].highest() <= 1; });
    return axes;
  }

  /// Whether one step along `outer` goes just past the whole of `inner`. An axis of size 1 may have any stride.
  [[nodiscard]] Answer adjoin(std::int64_t outer, std::int64_t inner) const {
    const auto past = [&](SymInt size) { return are_equal(strides_[outer], strides_[inner] * size); };
    const Answer answer =
        inner == element ? are_equal(strides_[outer], 1) : std::max(past(shape_[inner]), past(max(shape_[inner], 1)));
    const bool may_be_unit = shape_[outer].lowest() <= 1 || (inner != element && shape_[inner].lowest() <= 1);
    return may_be_unit ? std::max(answer, Answer::depends) : answer;
  }

  template <class Excused>
  [[nodiscard]] bool all_adjoin(const Ints& axes, const Excused& excused) const {
    if (product(shape_).is(0)) return true;
    Answer answer = Answer::yes;
    for (std::size_t i = 0; i + 1 < axes.size(); ++i) {
      answer = std::min(answer, std::max(adjoin(axes[i], axes[i + 1]), excused(i)));
    }
    if (answer == Answer::depends) decline("the order of its elements in memory depends on an open size");
    return answer == Answer::yes;
  }

  Sizes shape_;
  Sizes strides_;
};

}  // namespace opweave::layout

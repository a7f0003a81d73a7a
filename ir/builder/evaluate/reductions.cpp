// Operators that combine many elements into one.
#include <algorithm>
#include <cmath>

#include "ir/builder/evaluate/evaluation.hpp"

namespace opweave::impl::evaluation {
namespace {

/// A product of matrices with more steps than this is left to the runtime.
constexpr std::int64_t most_steps = std::int64_t{1} << 22;

/// A tensor seen as groups of elements that differ only along some axes: an element is at a start plus a member.
struct Groups {
  Integers starts;
  Integers members;
};

Groups groups_of(const Shape& shape, const std::vector<bool>& along) {
  Shape outer = shape;
  Shape inner = shape;
  for (std::size_t i = 0; i < shape.size(); ++i) (along[i] ? outer : inner)[i] = 1;
  const Shape strides = strides_of(shape);
  return {offsets_of(outer, strides), offsets_of(inner, strides)};
}

Groups lines_of(const Shape& shape, std::size_t axis) {
  std::vector<bool> along(shape.size(), false);
  along[axis] = true;
  return groups_of(shape, along);
}

template <class T>
bool has_nan(const std::vector<T>& values) {
  return std::ranges::any_of(values, [](T value) { return std::isnan(value); });
}

template <class T>
using Step = T (*)(T, T);

template <class T>
Step<T> step_of(std::string_view op) {
  if (op == "ReduceMax") return [](T a, T b) { return std::max(a, b); };
  if (op == "ReduceMin") return [](T a, T b) { return std::min(a, b); };
  if (op == "ReduceProd" || op == "CumProd") return [](T a, T b) { return times(a, b); };
  return [](T a, T b) { return plus(a, b); };
}

template <class T>
TensorPtr reduce(const Evaluation& in) {
  const std::string& op = in.node.op;
  const auto along = reduced_axes(in.node);
  std::vector<T> values = elements_of<T>(*in.input(0));
  // Runtimes differ on NaN and on nothing.
  if (!along || values.empty() || has_nan(values)) return nullptr;
  if (std::is_integral_v<T> && (op == "ReduceMean" || op == "ReduceL2")) return nullptr;
  for (T& value : values) {
    if (op == "ReduceL2" || op == "ReduceSumSquare") value = times(value, value);
    if (op == "ReduceL1" && value < 0) value = times(value, T{-1});
  }
  const Groups groups = groups_of(in.input(0)->shape(), *along);
  const Step<T> step = step_of<T>(op);
  std::vector<T> result;
  for (const std::int64_t start : groups.starts) {
    T total = values[start];
    for (std::size_t i = 1; i < groups.members.size(); ++i) total = step(total, values[start + groups.members[i]]);
    if (op == "ReduceMean") total /= static_cast<T>(groups.members.size());
    if (op == "ReduceL2") total = static_cast<T>(std::sqrt(total));
    result.push_back(total);
  }
  return in.result(result);
}

template <class T>
TensorPtr arg_extreme(const Evaluation& in) {
  const std::vector<T> values = elements_of<T>(*in.input(0));
  if (values.empty() || has_nan(values)) return nullptr;
  const Groups lines = lines_of(in.input(0)->shape(), in.axis(0, in.input(0)->shape().size()));
  const bool largest = in.node.op == "ArgMax";
  const bool last = in.node.integer("select_last_index", 0) != 0;
  Integers result;
  for (const std::int64_t start : lines.starts) {
    std::int64_t best = 0;
    for (std::int64_t i = 1; i < std::ssize(lines.members); ++i) {
      const T value = values[start + lines.members[i]];
      const T record = values[start + lines.members[best]];
      if (value == record ? last : (value > record) == largest) best = i;
    }
    result.push_back(best);
  }
  return in.result(result);
}

template <class T>
TensorPtr cumulate(const Evaluation& in) {
  std::vector<T> values = elements_of<T>(*in.input(0));
  Groups lines = lines_of(in.shape, axis_of(in.node, in.input(1)->integers().at(0), in.shape.size()));
  if (in.node.integer("reverse", 0) != 0) std::ranges::reverse(lines.members);
  const bool exclusive = in.node.integer("exclusive", 0) != 0;
  const Step<T> step = step_of<T>(in.node.op);
  for (const std::int64_t start : lines.starts) {
    T total = in.node.op == "CumProd" ? 1 : 0;
    for (const std::int64_t member : lines.members) {
      T& value = values[start + member];
      const T before = std::exchange(total, step(total, value));
      value = exclusive ? before : total;
    }
  }
  return in.result(values);
}

template <class T>
TensorPtr matmul(const Evaluation& in) {
  Shape a = in.input(0)->shape();
  Shape b = in.input(1)->shape();
  const std::int64_t depth = a.back();
  if (count_of(in.shape) > most_steps / std::max<std::int64_t>(depth, 1)) return nullptr;
  const Shape batch(in.shape.begin(), in.shape.end() - (a.size() > 1 ? 1 : 0) - (b.size() > 1 ? 1 : 0));
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  const std::int64_t rows = a[a.size() - 2];
  const std::int64_t columns = b.back();
  const Integers lefts = broadcast_offsets({a.begin(), a.end() - 2}, batch);
  const Integers rights = broadcast_offsets({b.begin(), b.end() - 2}, batch);
  const std::vector<T> x = elements_of<T>(*in.input(0));
  const std::vector<T> y = elements_of<T>(*in.input(1));
  std::vector<T> result;
  for (std::size_t matrix = 0; matrix < lefts.size(); ++matrix) {
    for (std::int64_t at = 0; at < rows * columns; ++at) {
      const std::int64_t row = (lefts[matrix] * rows + at / columns) * depth;
      const std::int64_t column = rights[matrix] * depth * columns + at % columns;
      T total = 0;
      for (std::int64_t k = 0; k < depth; ++k) total = plus(total, times(x[row + k], y[column + k * columns]));
      result.push_back(total);
    }
  }
  return in.result(result);
}

}  // namespace

void add_reductions(Evaluators& evaluators) {
  evaluators.add(
      {"ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
      by_dtype<reduce<double>, reduce<std::int64_t>>);
  evaluators.add({"ArgMax", "ArgMin"}, by_dtype<arg_extreme<double>, arg_extreme<std::int64_t>>);
  evaluators.add({"CumProd", "CumSum"}, by_dtype<cumulate<double>, cumulate<std::int64_t>>);
  evaluators.add({"MatMul"}, by_dtype<matmul<double>, matmul<std::int64_t>>);
}

}  // namespace opweave::impl::evaluation

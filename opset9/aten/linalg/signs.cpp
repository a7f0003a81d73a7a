// Follows the signs through the program. Each value that they reach must be, element for element, something that does
// not depend on them times a product of signs. Each operator below keeps that form; any other loses track.
#include "signs.hpp"

#include <map>

#include "opset9/formulas/einsum.hpp"
#include "plugins/common/producer.hpp"

namespace opweave::opset9::signs {
namespace {

using namespace common;
using einsum_formulas::Labels;

void require(bool holds) {
  if (!holds) decline("the signs are lost track of");
}

// Source values

bool copies(const Producer& node) {
  return node.is({"aten::clone", "aten::contiguous", "aten::alias", "aten::detach", "aten::to", "aten::_to_copy",
                  "aten::type_as", "aten::resolve_conj", "aten::resolve_neg", "weave::snapshot", "weave::convert"});
}
/// It gives its second argument the place of the first.
bool assigns(const Producer& node) { return node.is({"weave::assign", "aten::copy"}); }

Sizes shape_of(const Arg& value) { return Arg(value.type().shape).as<Sizes>(); }
std::int64_t rank_of(const Arg& value) { return static_cast<std::int64_t>(Arg(value.type().shape).size()); }
SymInt size_of(const Arg& value, std::int64_t axis) {
  return Arg(value.type().shape)[axis_of(axis, rank_of(value))].as<SymInt>();
}
SymInt integer(const Arg& given) { return (given.kind() == OPW_SOURCE ? Arg(given.type().value) : given).as<SymInt>(); }

/// Axes count from the end here, so that broadcasting leaves them as they are.
std::int64_t from_end(const Arg& dim, const Arg& of) {
  return axis_of(dim.as<std::int64_t>(), rank_of(of)) - rank_of(of);
}
Ints axes_of(const Arg& value) { return count_up(-rank_of(value), 0); }
Ints reduced_axes_of(const Arg& value, const Arg& dims) {
  if (dims.kind() == OPW_INT) return {from_end(dims, value)};
  if (!dims.is_container() || dims.size() == 0) return axes_of(value);
  Ints axes;
  for (const Arg& dim : dims.as<Args>()) axes.push_back(from_end(dim, value));
  return axes;
}

// Matrices that are zero off their diagonal, which scale each vector on its own

bool is_diagonal(Context& cx, const Arg& matrix);

bool is_zero_except_at(Context& cx, const Arg& vector, SymInt place) {
  const Producer made(cx, vector);
  const auto names_place = [&](const Arg& index) {
    return wrap_position(integer(index), size_of(vector, -1)).same_as(place);
  };
  if (assigns(made))
    return same(shape_of(made.args[1]), shape_of(vector)) && is_zero_except_at(cx, made.args[1], place);
  if (made.is({"aten::select"}))
    return from_end(made.args[1], made.args[0]) >= -2 && names_place(made.args[2]) && is_diagonal(cx, made.args[0]);
  return made.is({"aten::select_scatter"}) && from_end(made.args[2], vector) == -1 && names_place(made.args[3]) &&
         is_zero_except_at(cx, made.args[0], place);
}

bool is_diagonal(Context& cx, const Arg& matrix) {
  const Producer made(cx, matrix);
  if (made.op.empty() || rank_of(matrix) < 2 || !size_of(matrix, -1).same_as(size_of(matrix, -2))) return false;
  const Args& args = made.args;
  const auto has_it = [&](const Arg& part) {
    return part.kind() == OPW_SOURCE && is_diagonal(cx, part) && size_of(part, -1).same_as(size_of(matrix, -1));
  };
  if (made.is({"aten::eye"})) return true;
  if (made.is({"aten::diag"})) return args[1].is(0);
  if (made.is({"aten::diag_embed"}))
    return args[1].is(0) && from_end(args[2], matrix) + from_end(args[3], matrix) == -3;
  if (made.is({"aten::mul"})) return has_it(args[0]) || has_it(args[1]);
  if (assigns(made)) return has_it(args[1]);
  if (made.is({"aten::slice"})) return from_end(args[1], matrix) < -2 && has_it(args[0]);
  if (made.is({"aten::slice_scatter"})) return from_end(args[2], matrix) < -2 && has_it(args[0]) && has_it(args[1]);
  if (made.is({"aten::select_scatter"})) {
    return from_end(args[2], matrix) >= -2 && has_it(args[0]) &&
           is_zero_except_at(cx, args[1], wrap_position(integer(args[3]), size_of(matrix, -1)));
  }
  const bool repeats = made.is({"aten::expand", "aten::repeat", "aten::unsqueeze", "aten::view", "aten::reshape"});
  return (repeats || copies(made)) && has_it(args[0]);
}

// Products of signs

/// One coordinate of a sign, which has those of its matrix in the batch and then its vector's number. For an element
/// at place i along `axis` it is `first + step * i`, and without an axis it is `first`.
struct Coordinate {
  std::optional<std::int64_t> axis;
  SymInt first = 0;
  SymInt step = 1;
  Args lookups;  ///< what that number passes through to give the coordinate, compared only as a whole

  [[nodiscard]] bool operator==(const Coordinate& other) const {
    return axis == other.axis && first.same_as(other.first) && (!axis || step.same_as(other.step)) &&
           Arg(lookups).same_as(other.lookups);
  }
  void look_up(const Arg& table) {
    lookups.insert(lookups.end(), {std::exchange(first, 0), std::exchange(step, 1), table});
  }
};

struct Sign {
  std::vector<Coordinate> coordinates;
  std::int64_t power = 1;
  /// Set while vectors from this number on are among the elements. Those can turn, and not only change their signs.
  std::optional<SymInt> unique_count;

  [[nodiscard]] bool operator==(const Sign& other) const {
    return coordinates == other.coordinates && power == other.power && !unique_count && !other.unique_count;
  }
};

/// Empty for a value that no sign reaches.
using Signs = std::vector<Sign>;

bool are_equal(const Signs& a, const Signs& b) { return std::ranges::is_permutation(a, b); }

bool may_turn(const Signs& signs) {
  return std::ranges::any_of(signs, [](const Sign& sign) { return sign.unique_count.has_value(); });
}

template <class Change>
Signs changed_along(Signs signs, std::int64_t axis, const Change& change) {
  for (Sign& sign : signs) {
    for (Coordinate& coordinate : sign.coordinates) {
      if (coordinate.axis == axis) change(coordinate, sign);
    }
  }
  return signs;
}

Signs constant_along(Signs signs, std::int64_t axis) {
  return changed_along(std::move(signs), axis, [](Coordinate&, Sign&) { require(false); });
}

/// Gives each axis that a sign varies along the number `place(axis)`.
template <class Place>
Signs moved(Signs signs, const Place& place) {
  for (Sign& sign : signs) {
    for (Coordinate& coordinate : sign.coordinates) {
      if (coordinate.axis) coordinate.axis = place(*coordinate.axis);
    }
  }
  return signs;
}

/// From axes with the labels `from` to those with the labels `to`, which must have each that matters.
Signs relabelled(Signs signs, const Labels& from, const Labels& to) {
  return moved(std::move(signs), [&](std::int64_t axis) {
    const auto found = std::ranges::find(to, from.at(std::ssize(from) + axis));
    require(found != to.end());
    return found - to.end();
  });
}

Signs sliced(Signs signs, std::int64_t axis, SymInt first, SymInt step, SymInt count) {
  return changed_along(std::move(signs), axis, [&](Coordinate& coordinate, Sign& sign) {
    coordinate.first = coordinate.first + coordinate.step * first;
    coordinate.step = coordinate.step * step;
    if (sign.unique_count && &coordinate == &sign.coordinates.back()) {
      require(step.lowest() > 0 && (*sign.unique_count - first - (count - 1) * step).lowest() > 0);
      sign.unique_count.reset();
    }
    if (count.is(1)) coordinate.axis.reset();
  });
}

Signs selected(const Signs& signs, std::int64_t axis, SymInt place) {
  return moved(sliced(signs, axis, place, 1, 1), [&](std::int64_t other) { return other < axis ? other + 1 : other; });
}

class Tracker {
 public:
  Tracker(Context& cx, bool complex) : cx_(cx), complex_(complex) {}

  void start(const Arg& value, bool as_rows, std::optional<SymInt> unique_count) {
    Sign sign{{}, as_rows ? -1 : 1, unique_count};
    for (const std::int64_t axis : count_up(-rank_of(value), -2)) sign.coordinates.push_back({axis});
    sign.coordinates.push_back({as_rows ? -2 : -1});
    note(value, {sign});
    starts_.push_back(value);
  }

  /// What leaves the outputs dependent on the signs, or nothing if they are not.
  std::optional<std::string> obstacle() {
    for (const Arg& node : cx_.about(OPW_ABOUT_USES, starts_).as<Args>()) {
      const auto op = node[0].as<std::string_view>();
      const Args read = node[1].as<Args>();
      const auto lost = std::ranges::find_if(read, [&](const Arg& value) { return lost_.contains(key(value)); });
      const bool is_reached = std::ranges::any_of(read, [&](const Arg& value) { return !of(value).empty(); });
      if ((lost == read.end() && !is_reached) || ignores_elements(op.substr(0, op.find('.')))) continue;
      if (op.empty()) return lost != read.end() ? "may not cancel in " + lost_.at(key(*lost)) : "reach an output";
      for (const Arg& result : node[2].as<Args>()) {
        if (lost != read.end()) {
          lost_[key(result)] = lost_.at(key(*lost));
          continue;
        }
        try {
          note(result, after(Producer(cx_, result), result));
        } catch (const Declined&) {
          lost_[key(result)] = op;
        }
      }
    }
    return std::nullopt;
  }

 private:
  static std::int64_t key(const Arg& value) { return value.kind() == OPW_SOURCE ? value.raw().as.i : -1; }

  [[nodiscard]] Signs of(const Arg& value) const {
    const auto found = signs_.find(key(value));
    return found != signs_.end() ? found->second : Signs{};
  }

  /// An axis of size 1 may broadcast, so its coordinate is noted as a number.
  void note(const Arg& value, Signs signs) {
    // The result of an in-place operator has no type until it is assigned.
    if (!signs.empty() && value.type().shape) {
      const DType dtype = value.type().dtype;
      require(complex_ ? is_complex(dtype) : is_floating(dtype) || is_complex(dtype));
      for (const std::int64_t axis : axes_of(value)) {
        const Arg size = Arg(value.type().shape)[rank_of(value) + axis];
        if (size.is(1)) signs = sliced(std::move(signs), axis, 0, 1, 1);
      }
    }
    signs_[key(value)] = simplified(signs);
  }

  /// A real sign's square is 1.
  [[nodiscard]] Signs simplified(const Signs& signs) const {
    Signs merged;
    for (const Sign& sign : signs) {
      const auto equal = std::ranges::find(merged, sign.coordinates, &Sign::coordinates);
      if (equal == merged.end()) {
        merged.push_back(sign);
      } else {
        equal->power += sign.power;
      }
    }
    for (Sign& sign : merged) sign.power = complex_ ? sign.power : std::abs(sign.power % 2);
    std::erase_if(merged, [](const Sign& sign) { return sign.power == 0; });
    return merged;
  }

  /// For an operator that is not linear, and so cannot take vectors that turn.
  [[nodiscard]] Signs raised(const Arg& value, std::int64_t exponent) const {
    constexpr std::int64_t highest_power = 1 << 16;
    Signs signs = of(value);
    require(!may_turn(signs) && std::abs(exponent) < highest_power);
    for (Sign& sign : signs) {
      sign.power *= exponent;
      require(std::abs(sign.power) < highest_power);
    }
    return signs;
  }

  static Signs conjugated(Signs signs) {
    for (Sign& sign : signs) sign.power = -sign.power;
    return signs;
  }

  /// Of tensors that are added or chosen from. A zero has any sign.
  [[nodiscard]] Signs shared(const Args& terms) const {
    Args tensors = terms;
    std::erase_if(tensors, [](const Arg& term) { return term.is(0); });
    require(!tensors.empty());
    for (const Arg& term : tensors) require(are_equal(of(term), of(tensors.front())));
    return of(tensors.front());
  }

  [[nodiscard]] Signs after(const Producer& node, const Arg& result) const {
    require(!node.op.empty());
    for (const auto family : {&Tracker::elementwise, &Tracker::rearranged, &Tracker::cut_out, &Tracker::put_together,
                              &Tracker::reduced, &Tracker::multiplied}) {
      if (std::optional<Signs> signs = (this->*family)(node, result)) return std::move(*signs);
    }
    decline("the operator is not known to keep signs apart");
  }

  /// The first argument, of an operator whose others must be free of signs.
  [[nodiscard]] Signs first_only(const Producer& node) const {
    for (std::size_t i = 1; i < node.args.size(); ++i) require(of(node.args[i]).empty());
    return of(node.args[0]);
  }

  [[nodiscard]] std::optional<Signs> elementwise(const Producer& node, const Arg& /*result*/) const {
    const Args& args = node.args;
    if (copies(node) || node.is({"aten::neg", "aten::negative", "aten::expand", "aten::expand_as"})) return of(args[0]);
    if (assigns(node)) return of(args[1]);
    if (node.is({"aten::conj", "aten::_conj", "aten::conj_physical"})) return conjugated(of(args[0]));
    if (node.is({"aten::abs", "aten::absolute"})) return raised(args[0], 0);
    if (node.is({"aten::sign", "aten::sgn"})) return raised(args[0], 1);
    if (node.is({"aten::square"})) return raised(args[0], 2);
    if (node.is({"aten::reciprocal"})) return raised(args[0], -1);
    if (node.is({"aten::pow"})) {
      const auto exponent = args[1].as<double>();
      require(std::abs(exponent) < 64 && exponent == std::round(exponent));
      return raised(args[0], std::lround(exponent));
    }
    if (node.is({"aten::mul", "aten::multiply"})) return joined(raised(args[0], 1), raised(args[1], 1));
    if (node.is({"aten::div", "aten::true_divide"}) && (args.size() == 2 || args[2].is_none()))
      return joined(raised(args[0], 1), raised(args[1], -1));
    if (node.is({"aten::add", "aten::sub"}) && of(args.back()).empty()) return shared({args[0], args[1]});
    if (node.is({"aten::where"}) && args.size() == 3) return shared({args[1], args[2]});
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Signs> rearranged(const Producer& node, const Arg& result) const {
    const Args& args = node.args;
    const Arg& x = args[0];
    if (node.is({"aten::view", "aten::reshape", "aten::_unsafe_view", "aten::squeeze", "aten::unsqueeze",
                 "aten::flatten", "aten::unflatten"})) {
      require(x.type().dtype == result.type().dtype);
      const Sizes strides = strides_of(shape_of(x));
      const Sizes new_strides = strides_of(shape_of(result));
      return moved(of(x), [&](std::int64_t axis) {
        for (const std::int64_t place : axes_of(result)) {
          if (new_strides.end()[place].same_as(strides.end()[axis]) && size_of(result, place).same_as(size_of(x, axis)))
            return place;
        }
        decline("the axis is merged or split");
      });
    }
    const bool adjoint = node.is({"aten::mH", "aten::adjoint", "aten::matrix_H"});
    const bool swaps_last = adjoint || node.is({"aten::mT"});
    const bool swaps = node.is({"aten::transpose", "aten::swapaxes", "aten::swapdims"});
    if (!swaps_last && !swaps && !node.is({"aten::t", "aten::numpy_T", "aten::permute"})) return std::nullopt;
    Ints order = axes_of(x);
    require(!order.empty());
    if (swaps) {
      std::swap(order.end()[from_end(args[1], x)], order.end()[from_end(args[2], x)]);
    } else if (node.is({"aten::permute"})) {
      order = reduced_axes_of(x, args[1]);
    } else {
      std::reverse(swaps_last && order.size() > 2 ? order.end() - 2 : order.begin(), order.end());
    }
    return relabelled(adjoint ? conjugated(of(x)) : of(x), axes_of(x), order);
  }

  /// x[start:end:step], for the arguments (dim, start, end, step) from `first` on.
  [[nodiscard]] Signs slice_of(const Args& args, std::size_t first, const Arg& slice) const {
    const std::int64_t axis = from_end(args[first], args[0]);
    const SymInt start = args[first + 1].is_none() ? 0 : integer(args[first + 1]);
    const SymInt length = size_of(args[0], axis);
    const SymInt step = integer(args[first + 3]);
    if (size_of(slice, axis).same_as(length) && start.is(0) && step.is(1)) return of(args[0]);
    return sliced(of(args[0]), axis, Span(length, start, weave::to_end, step).first, step, size_of(slice, axis));
  }

  [[nodiscard]] Signs item_of(const Arg& x, const Arg& dim, SymInt index) const {
    const std::int64_t axis = from_end(dim, x);
    return selected(of(x), axis, wrap_position(index, size_of(x, axis)));
  }

  [[nodiscard]] Signs looked_up(const Arg& x, std::int64_t axis, const Arg& indices) const {
    require(rank_of(indices) == 1 && !may_turn(of(x)));
    return changed_along(of(x), axis, [&](Coordinate& coordinate, Sign&) { coordinate.look_up(indices); });
  }

  [[nodiscard]] std::optional<Signs> cut_out(const Producer& node, const Arg& result) const {
    const Args& args = node.args;
    const Arg& x = args[0];
    if (node.is({"aten::slice"})) return slice_of(args, 1, result);
    if (node.is({"aten::narrow"})) return slice_of({x, args[1], args[2], {}, 1}, 1, result);
    if (node.is({"aten::select"})) return item_of(x, args[1], integer(args[2]));
    if (node.is({"aten::unbind"})) return item_of(x, args[1], node.result);
    if (node.is({"aten::gather"})) return constant_along(raised(x, 1), from_end(args[1], x));
    if (node.is({"aten::take_along_dim"})) return constant_along(raised(x, 1), from_end(args[2], x));
    if (node.is({"aten::index_select"})) return looked_up(x, from_end(args[1], x), args[2]);
    if (node.is({"aten::index"})) {
      const Args indices = args[1].as<Args>();
      require(!indices.empty() && std::all_of(indices.begin(), indices.end() - 1, std::mem_fn(&Arg::is_none)));
      return looked_up(x, std::ssize(indices) - 1 - rank_of(x), indices.back());
    }
    if (!node.is({"aten::flip"})) return std::nullopt;
    Signs signs = of(x);
    if (args[1].size() == 0) return signs;
    for (const std::int64_t axis : reduced_axes_of(x, args[1]))
      signs = sliced(std::move(signs), axis, size_of(x, axis) - 1, -1, size_of(x, axis));
    return signs;
  }

  /// The whole must have signs of which each part has its own slice. Those of the longest part are continued.
  [[nodiscard]] Signs concatenated(const Args& parts, std::int64_t axis) const {
    Sizes starts{0};
    std::size_t longest = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      starts.push_back(starts.back() + size_of(parts[i], axis));
      if (size_of(parts[i], axis).highest() > size_of(parts[longest], axis).highest()) longest = i;
    }
    const Signs whole = sliced(raised(parts[longest], 1), axis, -starts[longest], 1, starts.back());
    for (std::size_t i = 0; i < parts.size(); ++i)
      require(are_equal(simplified(sliced(whole, axis, starts[i], 1, size_of(parts[i], axis))), of(parts[i])));
    return whole;
  }

  [[nodiscard]] std::optional<Signs> put_together(const Producer& node, const Arg& result) const {
    const Args& args = node.args;
    if (node.is({"aten::cat", "aten::concat"})) return concatenated(args[0].as<Args>(), from_end(args[1], result));
    if (node.is({"aten::stack"})) {
      const std::int64_t axis = from_end(args[1], result);
      return moved(shared(args[0].as<Args>()), [&](std::int64_t other) { return other <= axis ? other - 1 : other; });
    }
    if (!node.is({"aten::slice_scatter", "aten::select_scatter"})) return std::nullopt;
    const Signs replaced =
        node.is({"aten::slice_scatter"}) ? slice_of(args, 2, args[1]) : item_of(args[0], args[2], integer(args[3]));
    require(are_equal(simplified(replaced), of(args[1])));
    return raised(args[0], 1);
  }

  [[nodiscard]] std::optional<Signs> reduced(const Producer& node, const Arg& result) const {
    const Args& args = node.args;
    const Arg& x = args[0];
    const bool of_magnitudes =
        node.is({"aten::norm", "aten::linalg_vector_norm"}) ||
        (node.is({"aten::linalg_norm", "aten::linalg_matrix_norm"}) &&
         (args[1].is_none() || args[1].same_as("fro") || reduced_axes_of(x, args[2]).size() == 1));
    if (of_magnitudes) return raised(x, 0);
    if (node.is({"aten::linalg_det", "aten::det"}) || (node.is({"aten::_linalg_det"}) && node.result == 0)) {
      Signs signs = raised(x, 1);
      for (Sign& sign : signs) {
        const auto varies = [](const Coordinate& coordinate) { return coordinate.axis.value_or(-3) >= -2; };
        require(std::ranges::count_if(sign.coordinates, varies) == 1);
        Coordinate& all = *std::ranges::find_if(sign.coordinates, varies);
        all.look_up(Args{"the product of so many", size_of(x, -1)});
        all.axis.reset();
      }
      return moved(signs, [](std::int64_t axis) { return axis + 2; });
    }
    const bool spread = node.is({"aten::var", "aten::std"});
    if (!spread && !node.is({"aten::sum", "aten::mean"})) return std::nullopt;
    const Ints axes = reduced_axes_of(x, args.size() > 2 ? args[1] : Arg());
    Signs signs = first_only(node);
    for (const std::int64_t axis : axes) signs = constant_along(std::move(signs), axis);
    if (spread) return raised(x, 0);
    const bool keeps = rank_of(result) == rank_of(x);
    return keeps ? signs : relabelled(signs, axes_of(x), einsum_formulas::filter(axes_of(x), axes, false));
  }

  /// A sum of products, with one label for each axis of each operand. The signs along a summed axis must cancel.
  [[nodiscard]] Signs contracted(const Args& operands, einsum_formulas::Equation equation) const {
    std::size_t scalings = 0;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!of(operands[i]).empty() || !is_diagonal(cx_, operands[i])) continue;
      const Labels own = equation.inputs[i];
      for (Labels& labels : equation.inputs) std::ranges::replace(labels, own.end()[-1], own.end()[-2]);
      std::ranges::replace(equation.output, own.end()[-1], own.end()[-2]);
      ++scalings;
    }
    Labels all = equation.output;
    for (const Labels& labels : equation.inputs) all = joined(all, einsum_formulas::filter(labels, all, false));
    Signs signs;
    for (std::size_t i = 0; i < operands.size(); ++i)
      signs = joined(signs, relabelled(of(operands[i]), equation.inputs[i], all));
    if (may_turn(signs)) {
      // Only a basis times its own adjoint is the same for every basis.
      require(operands.size() == 2 && scalings == 0 && signs.size() == 2 && simplified(signs).empty());
      require(signs[0].unique_count && signs[1].unique_count && signs[0].unique_count->same_as(*signs[1].unique_count));
      require(!einsum_formulas::has(equation.output, all.end()[signs[0].coordinates.back().axis.value_or(-1)]));
    }
    return relabelled(simplified(signs), all, equation.output);
  }

  [[nodiscard]] Signs contracted(const Args& operands, const std::string& equation) const {
    Ints ranks;
    for (const Arg& operand : operands) ranks.push_back(rank_of(operand));
    return contracted(operands, einsum_formulas::parse(equation, ranks));
  }

  [[nodiscard]] Signs matrix_product(const Arg& a, const Arg& b) const {
    const std::string left = rank_of(a) > 1 ? "i" : "";
    const std::string right = rank_of(b) > 1 ? "k" : "";
    return contracted({a, b}, "..." + left + "j,...j" + right + "->..." + left + right);
  }

  [[nodiscard]] std::optional<Signs> multiplied(const Producer& node, const Arg& result) const {
    const Args& args = node.args;
    if (node.is({"aten::matmul", "aten::linalg_matmul", "aten::mm", "aten::bmm", "aten::mv", "aten::dot"}))
      return matrix_product(args[0], args[1]);
    if (node.is({"aten::addmm", "aten::baddbmm"})) {
      require(args[3].is_literal() && args[4].is_literal());
      require(are_equal(matrix_product(args[1], args[2]), of(args[0])));
      return of(args[0]);
    }
    if (node.is({"aten::linear"})) {
      Signs signs = contracted({args[0], args[1]}, "...j,kj->...k");
      require(args[2].is_none() || are_equal(signs, of(args[2])));
      return signs;
    }
    if (node.is({"aten::outer", "aten::ger"})) return contracted({args[0], args[1]}, "i,k->ik");
    if (node.is({"aten::einsum"})) return contracted(args[1].as<Args>(), args[0].as<std::string>());
    if (!node.is({"aten::linalg_cross", "aten::cross"})) return std::nullopt;
    const std::int64_t axis = from_end(args[2], result);
    return joined(constant_along(raised(args[0], 1), axis), constant_along(raised(args[1], 1), axis));
  }

  Context& cx_;
  bool complex_;
  Args starts_;
  std::map<std::int64_t, Signs> signs_;
  std::map<std::int64_t, std::string> lost_;  ///< values that depend on the signs in another way, and since where
};

bool may_be_any_basis(const Vectors& vectors) { return vectors.surplus.highest() > 1; }

}  // namespace

void require_no_effect(Context& cx, const std::vector<Vectors>& results) {
  const Arg values = cx.about(OPW_ABOUT_RESULTS);
  if (values.is_none()) decline("the signs of the vectors are arbitrary, and cannot be followed through this call");
  const auto obstacle = [&](bool with_any_basis) -> std::optional<std::string> {
    std::optional<Tracker> tracker;
    for (const Vectors& vectors : results) {
      const Arg value = values[vectors.result];
      if (value.is_none() || cx.about(OPW_ABOUT_USES, Args{value}).size() == 0) continue;
      if (!tracker) tracker.emplace(cx, is_complex(value.type().dtype));
      const bool turns = with_any_basis && may_be_any_basis(vectors);
      tracker->start(value, vectors.as_rows, turns ? std::optional(vectors.unique_count) : std::nullopt);
    }
    return tracker ? tracker->obstacle() : std::nullopt;
  };
  if (!obstacle(true)) return;
  if (const std::optional<std::string> found = obstacle(false)) {
    decline("the signs of the vectors are arbitrary and cannot be matched, and they " + *found +
            "; fix them first, as in v * v[..., :1, :].sgn().conj()");
  }
  for (const Vectors& vectors : results) {
    if (values[vectors.result].is_none() || !may_be_any_basis(vectors)) continue;
    if (vectors.surplus.lowest() > 1)
      decline("an output depends on vectors that only complete a basis, which are arbitrary; pass full_matrices=False");
    cx.require(vectors.surplus, "<=", 1);
  }
}

}  // namespace opweave::opset9::signs

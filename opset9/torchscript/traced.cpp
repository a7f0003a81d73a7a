// A trace cannot tell the 2 that len(x) gave from a 2 in the code. Where a constant equals a traced size that is now
// dynamic, and stands where that size would, the model requires the traced size.
#include <cmath>

#include "plugins/common/shapes.hpp"

namespace opweave::opset9::traced_rules {
namespace {

using namespace common;

/// A dynamic size of an input, and what it was in the trace.
struct Traced {
  SymInt size;
  std::int64_t value;
};
using Suspects = std::vector<Traced>;

/// A 1 or a 2 is in most programs, so it takes more than its value to suspect it.
constexpr std::int64_t smallest_telling_number = 3;

Args shape_in(const Arg& tensor) { return tensor.type().shape.value_or(Args{}); }

/// The sizes of the inputs, given as a list of (input, traced shape).
class Trace {
 public:
  explicit Trace(const Arg& inputs) {
    for (const Arg& input : inputs.as<Args>()) {
      const Args shape = shape_in(input[0]);
      for (std::size_t i = 0; i < shape.size(); ++i) {
        if (shape[i].kind() == OPW_SIZE) dynamic_.push_back({shape[i].as<SymInt>(), input[1][i].as<std::int64_t>()});
        if (shape[i].kind() == OPW_INT) static_.push_back(shape[i].as<std::int64_t>());
      }
    }
  }

  [[nodiscard]] const Suspects& dynamic() const { return dynamic_; }
  [[nodiscard]] bool has_static(const Arg& size) const {
    return size.kind() == OPW_INT && std::ranges::count(static_, size.as<std::int64_t>()) > 0;
  }

  [[nodiscard]] std::optional<Traced> find(const Arg& size) const {
    const auto found = std::ranges::find_if(dynamic_, [&](const Traced& one) { return size.same_as(one.size); });
    return found != dynamic_.end() ? std::optional(*found) : std::nullopt;
  }

  /// The first dynamic size that was traced as this integer.
  [[nodiscard]] Suspects equal_to(const Arg& number, std::int64_t smallest) const {
    const auto found = std::ranges::find_if(dynamic_, [&](const Traced& one) { return number.same_as(one.value); });
    return found != dynamic_.end() && found->value >= smallest ? Suspects{*found} : Suspects{};
  }

 private:
  Suspects dynamic_;
  Ints static_;
};

/// As in x.sum(0) / len(x): the factor follows from the number of elements that were reduced.
Suspects in_count(const Trace& trace, double factor, const Arg& before, const Arg& after) {
  Args kept = shape_in(after);
  Suspects reduced;
  double dynamic_count = 1;
  double count = 1;
  for (const Arg& size : shape_in(before)) {
    const auto same = std::ranges::find_if(kept, [&](const Arg& other) { return other.same_as(size); });
    if (same != kept.end()) {
      if (size.is_literal()) kept.erase(same);
    } else if (const std::optional<Traced> traced = trace.find(size)) {
      dynamic_count *= static_cast<double>(reduced.emplace_back(*traced).value);
    } else if (size.is_literal()) {
      count *= size.as<double>();
    }
  }
  std::vector<double> counts{dynamic_count, dynamic_count * count};
  for (const Traced& one : reduced) counts.push_back(static_cast<double>(one.value));
  for (const double n : counts) {
    for (const double form : {n, n - 1, std::sqrt(n)}) {
      if (std::abs(std::abs(factor) - form) < 1e-6 * form || std::abs((std::abs(factor) * form) - 1) < 1e-6)
        return reduced;
    }
  }
  return {};
}

/// (tensor, number, whether it divides, the last reduction's input and result)
Suspects in_operand(const Trace& trace, const Args& given) {
  if (given[3].size() == 2) {
    if (Suspects found = in_count(trace, given[1].as<double>(), given[3][0], given[3][1]); !found.empty()) return found;
  }
  if (!is_floating(given[0].type().dtype)) return {};  // arithmetic on sizes is traced as it is
  return trace.equal_to(given[1], given[2].as<bool>() ? 1 : smallest_telling_number);
}

/// (tensor, dim, start or index, end, whether it is one index), as in x[len(x) - 1].
Suspects in_part(const Trace& trace, const Args& given) {
  const Args shape = shape_in(given[0]);
  if (given[1].is_none() || shape.empty()) return {};
  const auto traced = trace.find(shape[common::axis_of(given[1].as<std::int64_t>(), std::ssize(shape))]);
  if (!traced || traced->value < 2) return {};
  const std::int64_t last = traced->value - 1;
  const bool telling = traced->value >= smallest_telling_number;
  const bool found = given[3].same_as(traced->value) || (given[2].same_as(last) && (telling || given[4].as<bool>())) ||
                     (given[3].same_as(last) && telling);
  return found ? Suspects{*traced} : Suspects{};
}

/// (tensor, shape), as in x.view(len(x), -1): the leading sizes stay, and a number stands for a dynamic one.
Suspects in_reshape(const Trace& trace, const Args& given) {
  const Args shape = shape_in(given[0]);
  for (std::size_t i = 0; i < std::min(shape.size(), given[1].size()); ++i) {
    const Arg wanted = given[1][i];
    if (wanted.is_none() || wanted.same_as(shape[i])) continue;
    const std::optional<Traced> traced = trace.find(shape[i]);
    // Behind a 1, the dynamic size may have moved on.
    const bool moved = wanted.is(1) && given[1].size() > shape.size();
    return traced && wanted.same_as(traced->value) && !moved ? Suspects{*traced} : Suspects{};
  }
  return {};
}

/// (shape), as in torch.zeros(len(x), 4).
Suspects in_shape(const Trace& trace, const Args& given) {
  const Args shape = given[0].as<Args>();
  for (std::size_t i = 0; i < shape.size() && !shape[i].is_none(); ++i) {
    if (trace.has_static(shape[i])) continue;
    const bool leads = i == 0 && shape.size() > 1;
    if (Suspects found = trace.equal_to(shape[i], leads ? 2 : smallest_telling_number); !found.empty()) return found;
  }
  return {};
}

/// The node goes before lowering unless it has suspects.
void declare(Pack& pack, const std::string& schema, Suspects (*find)(const Trace&, const Args&), const Callback& rule) {
  pack.op(schema).rule(since(9), rule).infer([find](Context&, const AllArguments& all) {
    const Trace trace(all.items.front());
    if (!trace.dynamic().empty() && !find(trace, {all.items.begin() + 1, all.items.end()}).empty())
      decline("a traced constant may stand for a dynamic size");
    return Arg::tuple({});
  });
}

void declare(Pack& pack, const std::string& schema, Suspects (*find)(const Trace&, const Args&)) {
  declare(pack, schema, find, [find](Context& cx, const AllArguments& all) {
    for (const auto& [size, value] : find(Trace(all.items.front()), {all.items.begin() + 1, all.items.end()})) {
      cx.warn("a constant here follows from " + std::to_string(value) +
              ", the traced value of a size that is now dynamic, so the model takes only that size. If it comes from "
              "len(x) or int(), write x.size(0) and trace again; if it is chance, trace with another size");
      cx.require(size, "==", value);
    }
  });
}

}  // namespace

void add_to(Pack& pack) {
  declare(
      pack, "weave::traced_inputs(Any inputs) -> ()", [](const Trace& trace, const Args&) { return trace.dynamic(); },
      [](Context& cx, const Arg&) {
        cx.warn(
            "the file was traced at static sizes, and holds only the branches and Python numbers of that run; compare "
            "other sizes with --verify-data");
      });
  declare(pack, "weave::traced_operand(Any inputs, Tensor self, Scalar number, bool divides, Any reduction) -> ()",
          in_operand);
  declare(pack, "weave::traced_part(Any inputs, Tensor self, Any dim, Any start, Any end, bool single) -> ()", in_part);
  declare(pack, "weave::traced_reshape(Any inputs, Tensor self, Any shape) -> ()", in_reshape);
  declare(pack, "weave::traced_shape(Any inputs, Any shape) -> ()", in_shape);
}

}  // namespace opweave::opset9::traced_rules

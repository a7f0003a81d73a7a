// Passing values of any kind through If and Loop.
#pragma once

#include <opweave/weave.hpp>

#include "scalars.hpp"
#include "shapes.hpp"

namespace opweave::common {

/// What stands for `value` at the edge of a subgraph.
inline Arg to_carrier(Context& cx, const Arg& value) {
  if (value.kind() == OPW_TENSOR || value.kind() == OPW_SEQUENCE) return value;
  if (value.kind() == OPW_COMPLEX_TENSOR) return value.as<Complex>().pairs;
  if (value.is_none() || value.is_container() || value.kind() == OPW_STRING || value.kind() == OPW_DTYPE) {
    decline("only numbers, tensors and lists of tensors of one dtype can depend on a branch or a loop");
  }
  if (is_truth(value)) return cx.tensor(value, boolean);
  return cx.tensor(value, is_whole(value) ? i64 : f64);
}

/// All numbers are one kind here.
inline opw_kind carrier_kind(const Arg& value) {
  return value.is_literal() || value.kind() == OPW_SIZE ? OPW_NUMBER : value.kind();
}

/// The reverse, for a value of the given kind.
inline Arg from_carrier(Context& cx, const Arg& carrier, opw_kind kind) {
  if (kind == OPW_TENSOR || kind == OPW_SEQUENCE) return carrier;
  if (kind == OPW_COMPLEX_TENSOR) return Complex{carrier.as<Value>()};
  return number_in(cx, carrier.as<Value>());
}

/// A bool tensor of rank 0, from a number or a tensor with one element.
inline Value condition_of(Context& cx, const Arg& value) { return weave::reshape(cx, cx.tensor(value, boolean), {}); }

/// The results of whichever of two blocks `predicate` picks.
inline Args branch(Context& cx, const Arg& predicate, const Arg& if_true, const Arg& if_false, const Args& operands) {
  const Value condition = condition_of(cx, predicate);
  if (const auto known = condition.number()) return cx.lower(*known != 0 ? if_true : if_false, operands);
  std::vector<opw_kind> kinds;
  std::vector<DType> dtypes;
  const auto arm = [&](const Arg& block) {
    return cx.graph({}, [&](const Args&) {
      Args carriers;
      const Args outputs = cx.lower(block, operands);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const Arg output = cx.uses_result(i) ? outputs[i] : Arg();
        const DType dtype = output.is_none() ? undefined : carriers.emplace_back(to_carrier(cx, output)).type().dtype;
        if (i == kinds.size()) {
          kinds.push_back(carrier_kind(output));
          dtypes.push_back(dtype);
        }
        if (kinds[i] != carrier_kind(output) || dtypes[i] != dtype)
          decline("the branches give values of different types");
      }
      // With no result in use, the branches are there for their runtime checks.
      return carriers.empty() ? Args{cx.tensor(0)} : carriers;
    });
  };
  const Attributes arms{{"then_branch", arm(if_true)}, {"else_branch", arm(if_false)}};
  const auto count = kinds.size() - static_cast<std::size_t>(std::ranges::count(kinds, OPW_NONE));
  const Args carriers = cx.ops("If", std::max<std::size_t>(count, 1), {condition}, arms);
  Args results;
  auto carrier = carriers.begin();
  for (const opw_kind kind : kinds) results.push_back(kind == OPW_NONE ? Arg() : from_carrier(cx, *carrier++, kind));
  return results;
}

/// `first()` where `condition` holds, and elsewhere `second()`. Both give a tensor of `shape`.
template <class First, class Second>
Value choose(Context& cx, Value condition, const Sizes& shape, const First& first, const Second& second) {
  if (const auto known = condition.number()) return *known != 0 ? first() : second();
  const auto arm = [&](const auto& compute) { return cx.graph({}, [&](const Args&) { return Args{compute()}; }); };
  const Attributes arms{{"then_branch", arm(first)}, {"else_branch", arm(second)}};
  return cx.assume_shape(cx.op("If", {condition}, arms), shape);
}

/// What one iteration of a loop leaves.
struct Iteration {
  Arg again;
  Args carried;
  Args stacked;
};

/// An ONNX Loop whose carried values keep their types. `body` gets the iteration's number and them, and returns an
/// Iteration. `count` may be none. Gives the last carried values, then the stacked ones. `stated`, if given, has types
/// for the carried values that hold in every iteration.
template <class Body>
Args loop(Context& cx, const Arg& count, const Arg& start, const Args& initial, Body&& body,
          const std::vector<Type>& stated = {}) {
  std::vector<Type> types{{.dtype = i64, .shape = Args{}}, {.dtype = boolean, .shape = Args{}}};
  Args inputs{count.is_none() ? count : Arg(cx.tensor(count, i64)), condition_of(cx, start)};
  std::vector<opw_kind> kinds;
  for (const Arg& value : initial) {
    kinds.push_back(value.kind());
    const Type own = inputs.emplace_back(to_carrier(cx, value)).type();
    types.push_back(stated.empty() ? own : stated[kinds.size() - 1]);
  }
  const bool idle = initial.empty();  // before opset 11 a Loop must carry something
  if (idle) types.push_back(inputs.emplace_back(cx.tensor(0)).type());
  const Arg graph = cx.graph(types, [&](const Args& formals) {
    Args carried;
    for (std::size_t i = 0; i < initial.size(); ++i) carried.push_back(from_carrier(cx, formals[i + 2], kinds[i]));
    const Iteration iteration = body(formals[0].as<Value>(), carried);
    if (iteration.carried.size() != initial.size()) decline("the loop's body does not return what it carries");
    Args outputs{iteration.again.is_none() ? formals[1] : Arg(condition_of(cx, iteration.again))};
    if (idle) outputs.push_back(formals[2]);
    for (const Arg& value : joined(iteration.carried, iteration.stacked)) outputs.push_back(to_carrier(cx, value));
    for (const Arg& value : iteration.stacked)
      kinds.push_back(value.kind() == OPW_COMPLEX_TENSOR ? value.kind() : OPW_TENSOR);
    return outputs;
  });
  Args results = cx.ops("Loop", kinds.size() + (idle ? 1 : 0), inputs, {{"body", graph}});
  if (idle) results.erase(results.begin());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = from_carrier(cx, results[i], kinds[i]);
  return results;
}

/// For `inlines`: tells the host what part an operator plays in control flow.
inline Callback role(const char* name) {
  return [name](Context&, const AllArguments&) { return name; };
}

}  // namespace opweave::common

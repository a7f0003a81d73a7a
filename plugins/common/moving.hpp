// Declares operators that only move elements about, and so treat the two parts of a complex number alike.
#pragma once

#include "shapes.hpp"

namespace opweave::common {

inline bool is_complex_tensor(const Arg& x) { return x.kind() == OPW_COMPLEX_TENSOR; }

/// Of a real or a complex tensor.
inline Sizes shape_of(const Arg& x) {
  if (!is_complex_tensor(x)) return x.as<Value>().shape();
  const Value pairs = x.as<Complex>().pairs;
  return part(pairs.shape(), 0, pairs.rank() - 1);
}

/// The rule of an operator that changes no value.
inline Arg unchanged(Context& /*cx*/, const Arg& x) { return x; }

/// The real (0) or imaginary (1) part of a tensor, a number or a list of them.
inline Arg part_of_data(Context& cx, const Arg& data, std::size_t which) {
  if (data.is_container()) {
    Args parts;
    for (const Arg& item : data.as<Args>()) parts.push_back(part_of_data(cx, item, which));
    return parts;
  }
  if (data.kind() == OPW_COMPLEX) return data[which];
  if (is_complex_tensor(data)) return pick(cx, data.as<Complex>().pairs, -1, cx.tensor(which));
  if (which == 0 || data.is_none()) return data;
  if (data.kind() != OPW_TENSOR) return 0;
  return weave::full(cx, data.as<Value>().shape(), 0, data.as<Value>().dtype());
}

inline bool holds_complex_tensor(const Arg& data) {
  return data.is_container() ? std::ranges::any_of(data.as<Args>(), holds_complex_tensor) : is_complex_tensor(data);
}

/// A complex tensor, or a list of them, from its parts.
inline Arg from_parts(Context& cx, const Arg& real, const Arg& imaginary) {
  if (real.is_container()) {
    Args items;
    for (std::size_t i = 0; i < real.size(); ++i) items.push_back(from_parts(cx, real[i], imaginary[i]));
    return items;
  }
  const auto column = [&](const Arg& part) { return weave::unsqueeze(cx, part.as<Value>(), {-1}); };
  return Complex{weave::concat(cx, {column(real), column(imaginary)}, -1)};
}

/// A rule that runs `op` once for each part. `data` lists the parameters that hold elements; the first decides.
inline Callback part_by_part(std::string op, Ints data) {
  return [op = std::move(op), data = std::move(data)](Context& cx, const AllArguments& arguments) {
    if (!holds_complex_tensor(arguments.items[data.front()])) decline("is only for complex tensors");
    const auto run = [&](std::size_t which) {
      Args parts = arguments.items;
      for (const std::int64_t i : data) parts[i] = part_of_data(cx, parts[i], which);
      return cx.call<Arg>(op.c_str(), parts);
    };
    const Arg real = run(0);
    return from_parts(cx, real, run(1));
  };
}

/// Declares an operator with its rule for real tensors, and one for complex tensors that follows from it.
inline Operator moves(Pack& pack, const std::string& schema, const Callback& rule, const Ints& data = {0}) {
  return pack.op(schema).rule(since(9), rule).rule(since(9), part_by_part(schema.substr(0, schema.find('(')), data));
}

/// `aliases_if` for a view whose schema does not say so.
inline bool always_aliases(Context& /*cx*/, const AllArguments& /*arguments*/) { return true; }

/// `aliases_if` for an operator that may return views of any tensor in a list.
inline bool aliases_some_input(Context& /*cx*/, const AllArguments& /*arguments*/) {
  decline("its results may share memory with several of its inputs");
}

/// The functional variant of an in-place operator whose functional form has an irregular name or parameters.
inline Callback writes_self_with(const std::string& op) {
  return [op](Context&, const AllArguments&) { return std::pair{op, std::vector<std::string>{"self"}}; };
}

/// The same as `moves`, for a view and its `_copy` form. Returns the view.
inline Operator view_and_copy(Pack& pack, const std::string& view, const std::string& copy, const Callback& rule) {
  moves(pack, copy, rule);
  return moves(pack, view, rule);
}

}  // namespace opweave::common

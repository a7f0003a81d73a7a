// What the program goes on to do with the current node's results.
#pragma once

#include <iterator>
#include <opweave/pack.hpp>

namespace opweave::common {

/// A later node, or the outputs.
struct Reader {
  std::string_view op;  ///< without its overload; empty for the outputs
  Args arguments;       ///< with the items of lists in their place
  std::size_t marked;   ///< how many of them are marked
};

enum class Verdict : std::uint8_t { passes_on, ends, fails };

/// Marks some source values, and then the results of each reader that passes the mark on. False if one fails.
template <class Judge>
bool holds_for_readers_of(Context& cx, Args marked, const Judge& judge) {
  std::erase_if(marked, [](const Arg& value) { return value.kind() != OPW_SOURCE; });
  if (marked.empty()) return true;
  const auto is_marked = [&](const Arg& value) {
    return std::ranges::any_of(marked, [&](const Arg& other) { return other.same_as(value); });
  };
  for (const Arg& node : cx.about(OPW_ABOUT_USES, marked).as<Args>()) {
    const auto op = node[0].as<std::string_view>();
    Reader reader{op.substr(0, op.find('.')), node[1].as<Args>(), 0};
    reader.marked = std::ranges::count_if(reader.arguments, is_marked);
    const Verdict verdict = reader.marked > 0 ? judge(reader) : Verdict::ends;
    if (verdict == Verdict::fails) return false;
    if (verdict == Verdict::passes_on) std::ranges::copy(node[2].as<Args>(), std::back_inserter(marked));
  }
  return true;
}

/// The same for some results of the current node.
template <class Judge>
bool holds_for_readers(Context& cx, std::initializer_list<std::size_t> results, const Judge& judge) {
  const Arg own = cx.about(OPW_ABOUT_RESULTS);
  Args marked;
  for (const std::size_t result : results) {
    if (!own.is_none() && result < own.size()) marked.push_back(own[result]);
  }
  return holds_for_readers_of(cx, marked, judge);
}

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// Whether the operator reads only the shape or the dtype of its tensors.
inline bool ignores_elements(std::string_view op) {
  return is_one_of(op, {"aten::sym_size", "aten::size", "aten::sym_numel", "aten::numel", "aten::dim",
                        "aten::_assert_tensor_metadata", "aten::zeros_like", "aten::ones_like", "aten::empty_like",
                        "aten::full_like", "aten::new_zeros", "aten::new_ones", "aten::new_empty", "aten::new_full"});
}

}  // namespace opweave::common

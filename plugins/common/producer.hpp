// How the program has computed an argument of the current node.
#pragma once

#include "plugins/common/dependents.hpp"

namespace opweave::common {

/// The node that computes a source value. For an input, a weight or a literal, `op` is empty.
struct Producer {
  std::string_view op;  ///< with its overload
  Args args;
  std::int64_t result = 0;  ///< which of the node's results the value is

  Producer(Context& cx, const Arg& value) {
    const Arg found = value.kind() == OPW_SOURCE ? cx.about(OPW_ABOUT_PRODUCER, value) : Arg();
    if (found.is_none()) return;
    op = found[0].as<std::string_view>();
    args = found[1].as<Args>();
    result = found[2].as<std::int64_t>();
  }
  /// Of any overload.
  [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const {
    return is_one_of(op.substr(0, op.find('.')), names);
  }
};

}  // namespace opweave::common

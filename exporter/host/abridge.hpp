// A long program repeats itself, and rules that take one node take its like. So trying every opset needs only one of
// each.
#pragma once

#include <map>

#include "ir/torch/program.hpp"

namespace opweave::impl {

struct Abridged {
  /// It lowers where the whole does, but computes something else.
  Program program;
  /// Where the nodes stand that were left out, by the node of `program` that is like them.
  std::map<const SourceNode*, std::vector<Location>> repeats;
};

/// Null unless the program is long, and most of its nodes repeat another's operator, settings and types.
std::unique_ptr<Abridged> abridge(const Program& program);

}  // namespace opweave::impl

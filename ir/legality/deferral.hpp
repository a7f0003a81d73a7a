// Nodes that the target does not take, but that may stand for a while, because a later pass is likely to remove them.
#pragma once

#include <set>
#include <string>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

struct Deferral {
  /// The operators at which rewrites start. These may stand even if they belong to a later opset.
  std::set<std::string, std::less<>> rewritten;
  /// Covers every denied operator, as any may be part of what a rewrite replaces.
  bool all_denials = false;
  /// Covers only what constant folding removes.
  bool only_constants = false;
  /// The source nodes, by name, and the operators for which deferring has been tried in vain.
  std::set<std::string, std::less<>> strict_origins;
  std::set<std::string, std::less<>> strict_operators;
  /// Whether it has covered a node.
  bool used = false;

  /// For a node that the profile denies, or whose operator the opset lacks.
  bool covers(const Node& node, bool is_in_opset);
};

}  // namespace opweave::impl

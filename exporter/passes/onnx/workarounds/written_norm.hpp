// A norm that is written out, as runtimes look for it: Pow, ReduceMean, Add, Sqrt and Div.
#pragma once

#include "ir/builder/simplify/simplify.hpp"

namespace opweave::impl::workarounds {

struct WrittenNorm {
  std::size_t side;  ///< the input of the Div that is the root
  const Node* sum;
  const Node* mean_square;
  const Node* power;
  const Node* centering;  ///< the Sub that the Pow reads, if one of its inputs is a mean; else null
};

/// The norm that ends in `node`. As loosely as runtimes do, this takes operands in any order.
inline std::optional<WrittenNorm> norm_ending_in(const Node& node) {
  const auto either = [](const Node& binary, std::string_view op) {
    const Node* left = made_by(binary.inputs[0], op);
    return left != nullptr ? left : made_by(binary.inputs[1], op);
  };
  const Node* root = node.is("Div") ? either(node, "Sqrt") : nullptr;
  const Node* sum = root != nullptr ? made_by(root->inputs[0], "Add") : nullptr;
  const Node* mean_square = sum != nullptr ? either(*sum, "ReduceMean") : nullptr;
  const Node* power = mean_square != nullptr ? made_by(mean_square->inputs[0], "Pow") : nullptr;
  if (power == nullptr) return std::nullopt;
  const Node* cast = made_by(power->inputs[0], "Cast");
  const Node* centering = made_by((cast != nullptr ? cast : power)->inputs[0], "Sub");
  if (centering != nullptr && either(*centering, "ReduceMean") == nullptr) centering = nullptr;
  return WrittenNorm{node.inputs[0]->producer == root ? 0U : 1U, sum, mean_square, power, centering};
}

/// The ReduceMean of a Sub that takes its own mean from a tensor, or null.
inline const Node* subtracted_mean(const Node& sub) {
  const Node* mean = made_by(sub.inputs[1], "ReduceMean");
  return mean != nullptr && mean->inputs[0] == sub.inputs[0] && mean->integer("keepdims", 1) != 0 ? mean : nullptr;
}

}  // namespace opweave::impl::workarounds

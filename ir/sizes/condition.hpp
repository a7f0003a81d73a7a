// What must hold for a model to be right, and what its operators say about sizes.
#pragma once

#include <opweave/report.hpp>

#include "ir/sizes/formula.hpp"

namespace opweave::impl {

/// Something that the graph depends on. The model checks it when it runs.
struct Condition {
  Formula formula;     ///< simply true if it is no formula of sizes
  std::string text;    ///< "time <= 100"
  std::string reason;  ///< why the graph depends on it, and what to do
  /// A note if the model then takes all that the user can expect it to.
  Severity severity = Severity::warning;
  Location location;
};

/// What an operator's meaning says about sizes.
struct SizeFact {
  enum class Kind : std::uint8_t {
    compared,   ///< its shape function tells the two cases apart, and the rule is right in both
    implied,    ///< PyTorch raises an error unless it holds
    enforced,   ///< so does the ONNX node
    broadcast,  ///< the two sides of this equality broadcast
    required,   ///< a rule requires it, so the model checks it
    asserted,   ///< likewise, for an assertion of the program
    defined     ///< the left side of this equality is a new symbol for the right, such as int(0.3 * n)
  };

  Kind kind;
  Formula formula;
  std::size_t node = 0;  ///< SourceNode::number
};

}  // namespace opweave::impl

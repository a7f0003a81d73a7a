// What Exporter::inspect finds out about a model.
#pragma once

#include <opweave/report.hpp>
#include <string>
#include <vector>

namespace opweave {

/// How an export at one opset would end.
struct OpsetOutcome {
  int opset = 0;
  /// Empty if the model converts.
  std::vector<Problem> blockers;
};

struct Inspection {
  std::string model;
  /// An error here means that the model could not be examined.
  std::vector<Problem> problems;
  /// As the ONNX model has them or, if it converts at no opset, as the program records them.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// The program's own operators, each with the pack that declares it, if any does.
  std::vector<OperatorCount> operators;
  /// Each opset that the profile allows and the packs cover, in order.
  std::vector<OpsetOutcome> opsets;
};

}  // namespace opweave

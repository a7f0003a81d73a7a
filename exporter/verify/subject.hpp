// What the parts of verification share.
#pragma once

#include <functional>
#include <opweave/config.hpp>
#include <span>

#include "ir/onnx/graph.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

using Tensors = std::vector<TensorPtr>;
/// For each output of the model its one tensor, or those of its sequence. None where nothing is known.
using Outputs = std::vector<std::optional<Tensors>>;

/// The export that is being verified.
struct Subject {
  const Config& config;
  const Program& program;
  const Model& model;
  /// Throws ExportError if the export is cancelled.
  const std::function<void()>& checkpoint;

  /// The model's inputs after these are written buffers, which have defaults.
  [[nodiscard]] std::span<Value* const> required_inputs() const {
    return std::span(model.main().inputs).first(program.inputs.size());
  }
  [[nodiscard]] const RecordedType& source_type(std::size_t input) const {
    return program.values[program.inputs[input].value].type;
  }
  [[nodiscard]] const Type& output_type(std::size_t output) const { return model.main().outputs[output]->type; }
};

}  // namespace opweave::impl

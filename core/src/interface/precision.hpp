// Changing the dtypes of a finished model.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace opweave::core {

/// Stores and computes float32 as float16. `kept` names what stays float32: ONNX operators, modules, inputs, outputs,
/// or all "inputs" or "outputs". Throws Stop if it names something else.
/// Warns of each further input and output that stays float32.
void convert_to_float16(Model& model, const Target& target, const std::vector<std::string>& kept,
                        std::vector<Problem>& problems);

/// Turns all bfloat16 into float32, for `convert_to_float16`. It leaves casts that change nothing. Throws Stop.
void widen_bfloat16(Model& model);

/// Takes and gives int32 where the model has int64. Inside, nothing changes.
void convert_ports_to_int32(Model& model);

/// Appends to `nodes` a Cast of `from` that computes `to`, a value of the main graph.
void append_cast(Model& model, std::vector<Node*>& nodes, Value* from, Value* to);
/// A new value of the main graph, like `value` but for its dtype.
Value* retyped(Model& model, const Value& value, DType dtype);
/// Puts an input of another dtype, which it returns, in the place of `input`. The old one is left to be computed.
Value* replace_input(Model& model, Value*& input, DType dtype);

}  // namespace opweave::core

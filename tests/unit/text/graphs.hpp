// Graphs from their printed text. A size that is a formula, such as 2*n, becomes a symbol with that name, and the
// elements of `weight(...)` are 1, 2, 3 and so on.
#pragma once

#include "ir/onnx/graph.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl::text {

std::unique_ptr<Model> parse_model(std::string_view source);
/// Its tensors are contiguous. A node's comment is its module.
Program parse_program(std::string_view source);

}  // namespace opweave::impl::text

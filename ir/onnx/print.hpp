// The ONNX graph as text, for people. It is no stable format.
#pragma once

#include "ir/onnx/graph.hpp"

namespace opweave::impl { std::string graph_text(const Model& model); }  // namespace opweave::impl

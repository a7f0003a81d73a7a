// Names a file that no reader takes.
#pragma once

#include <string>

#include "ir/tensors/input.hpp"

namespace opweave::impl {

/// What the file is and what to do about it, to follow "PATH: ". For example "this is an ONNX model already; ...".
std::string describe_file(const Input& input);

}  // namespace opweave::impl

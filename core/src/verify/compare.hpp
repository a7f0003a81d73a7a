// Decides whether a computed array is the expected one.
#pragma once

#include <opweave/config.hpp>
#include <opweave/report.hpp>

#include "weights/tensor.hpp"

namespace opweave::core {

/// "f32[2, 3]"
std::string type_text(const Tensor& tensor);

/// Integers and bools must be equal. A float may be off by a thousandth (2% where 16-bit floats are involved) of its
/// own size plus the median size. The dtypes must agree, but for what `float16` and `int32` change.
Comparison compare(const std::string& name, const Tensor& computed, const Tensor& expected, const Config& config);

}  // namespace opweave::core

// A look at every element of a weight, at the speed of reading it.
#pragma once

#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

/// Whether a float32 tensor has a finite element whose magnitude is above `limit`.
bool has_finite_above(const Tensor& tensor, float limit);

}  // namespace opweave::impl

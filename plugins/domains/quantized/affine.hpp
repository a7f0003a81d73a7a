#pragma once

#include <opweave/pack.hpp>

namespace opweave::quantized {

/// torchao's operators, and the products that its layers call.
void add_affine(Pack& pack);

}  // namespace opweave::quantized

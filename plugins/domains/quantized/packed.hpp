// TorchScript's quantized operators, whose weights are packed.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::quantized { void add_packed(Pack& pack); }  // namespace opweave::quantized

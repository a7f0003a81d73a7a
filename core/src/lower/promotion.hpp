// PyTorch's type promotion, applied once for every operator that declares it.
#pragma once

#include "graph/builder.hpp"
#include "plugins/plugin.hpp"

namespace opweave::core {

/// Turns the arguments that `trait` names into tensors of one dtype. Returns the 16-bit dtype that float32 results must
/// be narrowed to, if it had to widen them; otherwise undefined.
DType promote_arguments(Builder& builder, Arena& arena, const Entry& trait, const Schema& schema,
                        std::vector<Datum>& arguments);

/// Turns 16-bit floats into float32. Returns the dtype to narrow the results to, or undefined.
DType widen_arguments(Builder& builder, Arena& arena, const Schema& schema, std::vector<Datum>& arguments);

/// Casts the float32 tensors in `result`.
Datum narrow_result(Builder& builder, Arena& arena, const Datum& result, DType dtype);

}  // namespace opweave::core

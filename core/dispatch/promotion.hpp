// PyTorch's type promotion, applied once for every operator that declares it.
#pragma once

#include "core/plugins/registry.hpp"
#include "ir/builder/builder.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

/// PyTorch's default dtype during the capture. No file records it, but the result of a factory or of a division of
/// integers shows it. Float32 if nothing does.
DType default_dtype_of(const Program& program, const Registry& registry);

/// Gives a call that leaves its `dtype` to PyTorch's default the one that `node` has recorded for its result.
void supply_default_dtype(const Program& program, const SourceNode& node, const Schema& schema,
                          std::vector<Datum>& arguments);

/// Turns the arguments that `trait` names into tensors of one dtype. Returns the 16-bit dtype that float32 results must
/// be narrowed to, if it had to widen them; otherwise undefined.
DType promote_arguments(Builder& builder, Arena& arena, const Entry& trait, const Schema& schema,
                        std::vector<Datum>& arguments, DType default_dtype, bool in_float32);

/// Turns 16-bit floats into float32. Returns the dtype to narrow the results to, or undefined.
DType widen_arguments(Builder& builder, Arena& arena, const Schema& schema, std::vector<Datum>& arguments);

/// Casts the float32 tensors in `result`.
Datum narrow_result(Builder& builder, Arena& arena, const Datum& result, DType dtype);

}  // namespace opweave::impl

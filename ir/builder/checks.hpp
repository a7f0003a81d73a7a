// Runtime checks. ONNX has no assertion, so a check is a Gather whose index leaves its range where the condition fails.
#pragma once

#include "ir/builder/builder.hpp"

namespace opweave::impl {

/// How the name of a node that checks a condition begins.
inline constexpr std::string_view check_name = "valid only where ";

/// A bool tensor of rank 0. Throws Decline if the target cannot compute it.
Value* emit_formula(Builder& builder, const Formula& condition);

/// What a tensor with one element holds, if it is arithmetic on sizes and constants.
std::optional<Formula> number_in(const Value* number);

/// What a bool tensor with one element says, if it is made of comparisons of sizes.
std::optional<Formula> formula_in(const Value* condition);

/// Makes the current graph fail where `holds`, a bool tensor of rank 0, is false. The failing node is named after
/// `text`. Throws Decline if the target cannot do that.
void emit_check(Builder& builder, Value* holds, std::string_view text);

/// The same for the condition that a tensor has `size` along `axis`, in one node. Returns the tensor once more, for
/// later nodes to read; or null if the target has no such node or the tensor may be large.
Value* emit_size_check(Builder& builder, Value* tensor, std::size_t axis, Sym size, std::string_view text);

/// Makes one of the current graph's `outputs` depend on its checks, since some runtimes drop what no output needs.
void attach_checks(Builder& builder, std::vector<Value*>& outputs);

}  // namespace opweave::impl

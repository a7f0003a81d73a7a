// Each function declares operators, says with an expansion what they compute, and adds the rewrites that write them.
#pragma once

#include <opweave/weave.hpp>

namespace acme {

using namespace opweave;

void add_convolution(Pack& pack, Domain& domain);
void add_layers(Pack& pack, Domain& domain);
void add_attention(Pack& pack, Domain& domain);

/// The first input of the node `op` that computes `x`. It is false if another node does, or if the second input is not
/// `number`.
inline Value operand_of(Context& cx, Value x, std::string_view op, std::optional<double> number = {}) {
  const OnnxNode node = x ? cx.producer(x) : OnnxNode{};
  return node.op == op && (!number || node.inputs[1].number() == number) ? node.inputs[0] : Value();
}

inline bool same_sizes(const Sizes& a, const Sizes& b) {
  return std::ranges::equal(a, b, [](SymInt left, SymInt right) { return left.same_as(right); });
}

}  // namespace acme

// Expansions of ScatterElements and ScatterND.
#include "opset9/formulas/scatter.hpp"

namespace opweave::opset9::scatter_expansions {
namespace {

using namespace common;
using namespace scatter_formulas;

std::string reduction_attribute(Context& cx) { return cx.attribute("reduction").value_or<std::string>("none"); }

Value expand_scatter_nd(Context& cx, Value x, Value coordinates, Value updates) {
  return scatter_rows(cx, x, coordinates, updates, reduction_attribute(cx));
}

Value expand_scatter_elements(Context& cx, Value x, Value indices, Value updates) {
  const std::int64_t axis = x.axis(cx.attribute("axis").value_or<std::int64_t>(0));
  return scatter_node(cx, x, axis, weave::wrap_indices(cx, indices, x.size(axis)), updates, reduction_attribute(cx));
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("ScatterElements", since(9), expand_scatter_elements);
  pack.expansion("ScatterND", since(9), expand_scatter_nd);
}

}  // namespace opweave::opset9::scatter_expansions

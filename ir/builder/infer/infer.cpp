#include "ir/builder/infer/infer.hpp"

#include <algorithm>
#include <bit>

#include "ir/builder/infer/inference.hpp"

namespace opweave::impl {
namespace {

const infer::Handlers& handlers() {
  static const infer::Handlers table = [] {
    infer::Handlers all;
    infer::add_elementwise(all);
    infer::add_shape(all);
    infer::add_indexing(all);
    infer::add_reductions(all);
    infer::add_nn(all);
    infer::add_control(all);
    return all;
  }();
  return table;
}

/// What the schema alone says of an output's dtype: that of an input with its type variable, or its only choice.
Type declared_type(const Node& node, const OperatorSchema& schema, std::size_t output) {
  const Formal& formal = schema.outputs[std::min(output, schema.outputs.size() - 1)];
  if (formal.heterogeneous) return {};
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Formal* input = schema.input(i);
    if (node.inputs[i] != nullptr && input != nullptr && input->type_variable == formal.type_variable) {
      return {.dtype = node.inputs[i]->type.dtype, .sequence = node.inputs[i]->type.sequence};
    }
  }
  if (!std::has_single_bit(formal.tensors.bits)) return {};
  return {.dtype = static_cast<DType>(std::countr_zero(formal.tensors.bits))};
}

bool run_handler(const infer::Inference& in) {
  const auto* handler = handlers().find(in.node.op);
  if (handler == nullptr) return false;
  if (!handler->needs_rank || in.dims(0) != nullptr) handler->function(in);
  return true;
}

}  // namespace

void infer_outputs(Node& node, const OperatorSchema& schema, Symbols& symbols, std::vector<SizeFact>* facts) {
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != nullptr) node.outputs[i]->type = declared_type(node, schema, i);
  }
  const infer::Inference in{node, symbols, schema.since, facts};
  if (!run_handler(in) && schema.definition != nullptr) infer::ask_onnx(in, *schema.definition);
  for (const Value* output : node.outputs) {
    if (output != nullptr && output->type.dtype == undefined) in.fail("has an output whose dtype is not known");
  }
  infer::propagate_sizes(node);
}

void infer_sizes(Node& node, Symbols& symbols) {
  for (Value* output : node.outputs) {
    if (output != nullptr) output->type.dims.reset();
  }
  run_handler({node, symbols, newest_known_opset()});
  infer::propagate_sizes(node);
}

}  // namespace opweave::impl

// What ONNX requires of a graph's outputs.
#include <array>
#include <set>

#include "exporter/passes/common/passes.hpp"
#include "ir/builder/builder.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// ONNX requires the dtype of each of a model's outputs, and the rank of each that is a tensor.
void require_typed_outputs(const Model& model) {
  const auto invalid = [](const auto&... parts) { return ExportError(Diagnostic::profile_violation, cat(parts...)); };
  if (model.main().outputs.empty()) throw invalid("the program returns no tensor, and an ONNX model needs an output");
  for (std::size_t i = 0; i < model.main().outputs.size(); ++i) {
    const Type& type = model.main().outputs[i]->type;
    if (type.dtype != undefined && (type.dims || type.sequence)) continue;
    throw invalid("the ", type.dtype == undefined ? "dtype" : "rank", " of the output '", model.output_names[i],
                  "' is not known before the model runs, and ONNX requires it; return one dtype and one number of "
                  "dimensions on every path, or fix the sizes that decide it with --shape");
  }
}

/// Appends a node to `graph` that gives `value` a second name.
Value* copy_into(Graph& graph, Value* value, Builder& builder) {
  const std::array<Node, 3> forms{{{.op = "Identity"},
                                   {.op = "Cast", .attributes = {{"to", static_cast<std::int64_t>(value->type.dtype)}}},
                                   {.op = "Concat", .attributes = {{"axis", std::int64_t{0}}}}}};
  Value typed{.type = value->type};
  std::optional<Decline> first_refusal;
  for (Node node : std::span(forms).first(value->type.sequence ? 1 : (value->rank() > 0 ? 3 : 2))) {
    node.inputs = {value};
    node.outputs = {&typed};
    std::optional<Decline> refusal = builder.target().check_schema(node, 1);
    if (!refusal) refusal = builder.target().check_profile(node);
    if (refusal) {
      if (!first_refusal) first_refusal = refusal;
      continue;
    }
    // The node is opaque to the builder, which would otherwise simplify it away.
    node.outputs.clear();
    builder.set_origin(value->producer != nullptr ? value->producer->origin : nullptr);
    Value* copy = builder.emit_opaque(std::move(node), {value->type}).front();
    builder.model().main().nodes.pop_back();
    graph.nodes.push_back(copy->producer);
    copy->graph = &graph;
    return copy;
  }
  throw ExportError(Diagnostic::profile_violation,
                    cat("returning a ", value->type.sequence ? "list of tensors" : "tensor",
                        " unchanged needs an Identity node: ", first_refusal.value().what()));
}

/// Each output of a graph must be a value of its own that one of the graph's nodes makes.
void separate_outputs_of(Graph& graph, Builder& builder) {
  constexpr int first_opset_with_identity_of_sequences = 14;
  for (const Node* node : std::vector(graph.nodes)) {
    for_each_subgraph(*node, [&](Graph& inner) { separate_outputs_of(inner, builder); });
  }
  std::set<const Value*> returned;
  for (Value*& output : graph.outputs) {
    const bool own = output->graph == &graph && returned.insert(output).second;
    const bool copyable = !output->type.sequence || builder.target().opset() >= first_opset_with_identity_of_sequences;
    if (!own || (output->producer == nullptr && copyable)) output = copy_into(graph, output, builder);
  }
}

}  // namespace

bool separate_outputs(Model& model, PassContext& cx) {
  require_typed_outputs(model);
  const std::size_t nodes = model.nodes.size();
  Builder builder(model, cx.target);
  separate_outputs_of(model.main(), builder);
  return model.nodes.size() > nodes;
}

}  // namespace opweave::impl

// The proof that a finished model keeps to its target, whatever the passes after lowering did to it.

#include "ir/legality/target.hpp"
#include "ir/onnx/ir_version.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

[[noreturn]] void violation(const std::string& message) { throw ExportError(Diagnostic::profile_violation, message); }

std::string place_of(const Node& node) {
  return node.origin != nullptr ? cat(" (from the node ", node.origin->name, ")") : "";
}

void check_node(const Node& node, const Target& target) {
  const auto place = [&] { return place_of(node); };
  std::optional<Decline> decline;
  try {
    // A node of another domain may come with its own types instead of a schema.
    const bool opaque = !node.domain.empty() && target.schema(node.domain, node.op) == nullptr;
    if (!opaque) decline = target.check_schema(node, node.outputs.size());
  } catch (const PluginError& fault) {
    throw ExportError(Diagnostic::internal_error, cat("the model holds an invalid node", place(), ": ", fault.what()));
  }
  if (!decline) decline = target.check_profile(node);
  if (!decline) return;
  if (node.is("Identity")) {
    violation(cat("an output that is also an input, a weight or another output needs an Identity", place(), ": ",
                  decline->what(), ", and no Cast, Concat, Max or Sum can take its place; ",
                  "leave that output out, or allow one of these"));
  }
  violation(cat("the model holds a node that the target does not take", place(), ": ", decline->what()));
}

/// Only the interface may have such a dtype, so no node reads it from another.
void check_inner_dtypes(const Node& node, const Graph& main, const Profile& profile) {
  for (const Value* input : node.inputs) {
    if (input == nullptr || !profile.interface_only.contains(input->type.dtype)) continue;
    if (input->producer == nullptr && input->graph == &main) continue;
    violation(cat(profile.name, " has ", input->type.dtype, " only for the model's inputs and outputs, but a ", node.op,
                  place_of(node), " reads such a value that is neither; compute it in a wider dtype"));
  }
}

/// `port` reads "the input x".
void check_port(const std::string& port, const Value& value, const Profile& profile, std::string_view advice) {
  if (profile.highest_rank > 0 && value.rank() > profile.highest_rank) {
    violation(
        cat(profile.name, " takes ranks up to ", profile.highest_rank, ", but ", port, " is ", to_text(value.type)));
  }
  if (profile.fixed_shapes && (!value.type.dims || !static_sizes(*value.type.dims))) {
    violation(cat(profile.name, " needs static shapes, but ", port, " is ", to_text(value.type), advice));
  }
}

}  // namespace

void Target::check_model(const Model& model) const {
  const Graph& graph = model.main();
  for (const Value* input : graph.inputs) {
    check_port(cat("the input ", input->name), *input, profile(), cat("; fix it with --shape ", input->name, "=SIZES"));
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string name = i < model.output_names.size() ? model.output_names[i] : cat(i);
    check_port(cat("the output ", name), *graph.outputs[i], profile(), "; --cut can end the model before that");
  }
  for_each_node(graph, [&](const Node& node) {
    check_node(node, *this);
    check_inner_dtypes(node, graph, profile());
  });
  if (profile().highest_ir > 0 && ir_version(model) > profile().highest_ir) {
    violation(cat(profile().name, " takes IR versions up to ", profile().highest_ir, ", but the model needs ",
                  ir_version(model)));
  }
}

}  // namespace opweave::impl

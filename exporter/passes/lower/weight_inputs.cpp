#include "exporter/passes/lower/weight_inputs.hpp"

namespace opweave::impl {
namespace {

/// By the names that torch.export and TorchScript give a tensor that is written in the code.
bool is_tensor_literal(std::string_view name) {
  return name.empty() || name.starts_with("constant_") ||
         name.substr(name.rfind('.') + 1).starts_with("lifted_tensor_");
}

}  // namespace

std::unique_ptr<Lowered> lower_with_weight_inputs(const Program& program, const Registry& registry,
                                                  const Target& target, const Config& config, LowerOptions options) {
  const bool wanted = config.initializers_as_inputs || !config.export_params;
  for (SourceId id = 0; wanted && id < program.values.size(); ++id) {
    const SourceValue& value = program.values[id];
    if (!value.data || is_tensor_literal(value.name)) continue;
    // Integers may be sizes and positions, which the graph's shapes rest on.
    if (is_floating(value.data->dtype()) || !config.export_params) options.weight_inputs.push_back(id);
  }
  for (;;) {
    std::unique_ptr<Lowered> lowered = lower(program, registry, target, options);
    const std::size_t before = options.weight_inputs.size();
    for (const auto& [node, problem] : lowered->refused) {
      for (const Argument& argument : node->arguments)
        for_each_source(argument.value, [&](SourceId id) { std::erase(options.weight_inputs, id); });
    }
    if (options.weight_inputs.size() == before) return lowered;
  }
}

}  // namespace opweave::impl

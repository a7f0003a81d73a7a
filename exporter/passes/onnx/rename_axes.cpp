// Names the dimensions of outputs. A name is only written into the file, so nothing is concluded from it.
#include <algorithm>

#include "exporter/passes/common/passes.hpp"
#include "support/output_axis.hpp"
#include "support/text.hpp"

namespace opweave::impl {

bool rename_axes(Model& model, PassContext& cx) {
  const std::vector<std::string>& outputs = model.output_names;
  for (const auto& [key, name] : cx.config.rename_axes) {
    const auto [output, axis] = output_axis(key).value_or(OutputAxis{key});
    const auto found = std::ranges::find(outputs, output);
    if (found == outputs.end()) {
      throw ExportError(Diagnostic::bad_interface,
                        cat("cannot name an axis of '", output, "': the model's outputs are ", join(outputs, ", "),
                            suggestion(output, outputs)));
    }
    const auto index = static_cast<std::size_t>(found - outputs.begin());
    const Value& value = *model.main().outputs[index];
    if (value.type.sequence || axis < -value.rank() || axis >= value.rank()) {
      cx.problems.push_back({.id = Diagnostic::bad_interface,
                             .severity = Severity::warning,
                             .message = cat("the output '", output, "' has no axis ", axis, " to call '", name, "'")});
      continue;
    }
    model.output_axis_names[{index, static_cast<std::size_t>(axis < 0 ? axis + value.rank() : axis)}] = name;
  }
  return !cx.config.rename_axes.empty();
}

}  // namespace opweave::impl

// For `state_outputs`: a model that gives only the program's results.
#include "exporter/passes/common/passes.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {

bool drop_updates(Program& program, PassContext& cx) {
  if (cx.config.state_outputs || program.updates.empty()) return false;
  const std::vector<Update> updates = std::exchange(program.updates, {});
  // A weight that no result depends on, such as a count of batches, is not missed.
  const std::vector<bool> live = live_values(program);
  std::vector<std::string> names;
  for (const Update& update : updates) {
    const SourceValue& target = program.values[update.target];
    if (target.data && live[update.target]) names.push_back(target.name);
  }
  if (names.empty()) return true;
  cx.problems.push_back(
      {.id = Diagnostic::state,
       .severity = Severity::warning,
       .message = cat("the program writes to '", names.front(), "'",
                      names.size() > 1 ? cat(" and ", counted(names.size() - 1, "other weight")) : "",
                      ", but each run of the model starts from the saved value; the option state_outputs carries it "
                      "from run to run")});
  return true;
}

}  // namespace opweave::impl

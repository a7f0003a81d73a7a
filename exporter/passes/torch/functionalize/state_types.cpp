#include "exporter/passes/torch/functionalize/state_types.hpp"

#include "exporter/passes/torch/functionalize/abstract_value.hpp"
#include "exporter/passes/torch/functionalize/functionalize.hpp"
#include "exporter/passes/torch/functionalize/type_inference.hpp"

namespace opweave::impl {
namespace {

/// Makes room in a state's type for its next value, as for a history that grows. False if there was some already.
bool widen_state(SourceValue& state, const RecordedType& next) {
  RecordedType wider = common_type(state.type, next);
  if (!wider.shape || !state.type.shape ||
      (wider.shape == state.type.shape && wider.may_be_unfilled == state.type.may_be_unfilled)) {
    return false;
  }
  if (wider.shape->size() != state.type.shape->size()) {
    Shape shape;
    for (const std::optional<Sym>& size : *wider.shape) shape.push_back(size.value_or(0).value());
    if (is_complex(wider.dtype)) shape.push_back(2);
    state.data = tensor_of_bytes(state.data->dtype(), shape, {});
  }
  wider.strides.reset();
  state.type = std::move(wider);
  return true;
}

}  // namespace

void infer_and_functionalize(Program& program, const Registry& registry, const Target& trial,
                             std::vector<Problem>& problems) {
  // Which weights are state shows only afterwards, and nothing may be folded from their saved elements.
  Program original = program;
  const std::size_t problems_before = problems.size();
  std::set<SourceId> state;
  for (bool complete = false; !complete;) {
    program = original;
    problems.resize(problems_before);
    Inference inference(program, registry, trial, state);
    remove_writes(program, registry, problems, &inference);
    complete = true;
    for (const Update& update : program.updates) {
      if (!program.values[update.target].data) continue;
      // The first trial has folded the saved elements, so its next value may not be a typical one.
      const bool changed = state.insert(update.target).second ||
                           (update.value.kind == OPW_SOURCE &&
                            widen_state(original.values[update.target], program.values[id_of(update.value)].type));
      complete = complete && !changed;
    }
  }
}

}  // namespace opweave::impl

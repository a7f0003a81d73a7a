#include "core/dispatch/conditions.hpp"

#include <algorithm>

#include "core/dispatch/operands.hpp"
#include "ir/builder/checks.hpp"
#include "support/location.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::string_view metadata_key = "valid_only_where";

std::string unchecked(const Condition& condition, const Decline& why) {
  return cat("the model is valid only where ", condition.text, ", and this target cannot check that: ", why.what(),
             "; fix the sizes with --shape, or leave the check out with --runtime-checks=false");
}

bool is_from_data(const Formula& formula) {
  return std::ranges::any_of(symbols_in(formula), [](Sym symbol) { return as_atom(symbol)->name.empty(); });
}

/// PyTorch asserts of some sizes from the data, such as the number of boxes that nms keeps, that they are at least 2.
bool is_habit_of_capture(const Formula& formula) {
  const std::vector<Sym> symbols = symbols_in(formula);
  return symbols.size() == 1 && symbols[0].lowest() == 0 && is_from_data(formula) &&
         formula == compare(symbols[0], ">=", 2);
}

}  // namespace

Formula comparison_in(const Datum& tuple, const Symbols& symbols) {
  const Data items = items_of(tuple);
  if (items.size() != 3) throw PluginError("a comparison needs a relation and two sizes");
  return compare(size_of(items[1], symbols), text_of(items[0]), size_of(items[2], symbols));
}

void Conditions::add(Condition condition, Value* holds) {
  try {
    if (emits_)
      emit_check(builder_, holds != nullptr ? holds : emit_formula(builder_, condition.formula), condition.text);
  } catch (const Decline& why) {
    throw Decline(why.why(), unchecked(condition, why));
  }
  builder_.model().conditions.push_back(std::move(condition));
}

void Conditions::require(const Datum& condition, std::string_view text, const SourceNode& node) {
  const Symbols& symbols = *builder_.model().symbols;
  Value* holds = nullptr;
  std::optional<Formula> formula;
  if (is_container(condition)) {
    formula = comparison_in(condition, symbols);
  } else if (condition.kind == OPW_SIZE) {
    formula = compare(size_of(condition, symbols), "!=", 0);
  } else {
    holds = to_tensor(builder_, condition, boolean);
    if (holds->rank() != 0) holds = builder_.op("Reshape", {holds, builder_.tensor_of({})});
    formula = formula_in(holds);
  }
  const bool asserted = node.results.empty();
  if (formula == truth(true) || (formula && asserted && !program_.types_are_proven && is_habit_of_capture(*formula)))
    return;
  if (formula) builder_.note({asserted ? SizeFact::Kind::asserted : SizeFact::Kind::required, *formula});

  const bool never = formula == truth(false);
  const std::optional<std::string> shown = formula && !never ? sizes_.text_of(*formula) : std::nullopt;
  // Where the program itself raises an error for some data, the model takes no less than it.
  const bool as_in_pytorch = asserted && (!formula || is_from_data(*formula));
  Condition added{.formula = formula.value_or(truth(true)),
                  .text = shown.value_or(std::string(text.empty() ? "the program's assertion holds" : text)),
                  .reason = shown ? std::string(text) : "",
                  .severity = as_in_pytorch ? Severity::note : Severity::warning,
                  .location = node.location()};
  if (builder_.depth() > 1) {
    added.text += ", if that branch or loop runs";
  } else if (never) {
    throw ExportError(Diagnostic::bad_interface,
                      cat("the program fails for inputs of these sizes, at ", describe(added.location),
                          text.empty() ? "" : ": ", text, "; choose others with --shape"));
  }
  add(std::move(added), formula && (holds == nullptr || holds->is_constant()) ? nullptr : holds);
}

void Conditions::require(const Condition& condition) {
  if (condition.formula == truth(true)) return;
  try {
    add(condition, nullptr);
  } catch (const Decline& decline) {
    throw ExportError(Diagnostic::profile_violation, decline.what());
  }
}

Value* Conditions::require(const EqualSize& equal, Value* tensor) {
  Condition condition = equal.condition;
  if (Value* checked = emits_ ? emit_size_check(builder_, tensor, equal.axis, equal.size, condition.text) : nullptr) {
    builder_.model().conditions.push_back(std::move(condition));
    return checked;
  }
  condition.formula = compare(tensor->type.dims.value()[equal.axis], "==", equal.size);
  require(condition);
  return tensor;
}

void Conditions::tell(Lowered& lowered) const {
  std::set<std::string_view> told;
  for (const Condition& condition : lowered.model.conditions) {
    if (!told.insert(condition.text).second) continue;
    lowered.conditions.push_back(condition.text);
    lowered.problems.push_back(
        {.id = Diagnostic::shape_assumption,
         .severity = condition.severity,
         .message = cat(
             "the model is valid only where ", condition.text, condition.reason.empty() ? "" : ": ", condition.reason,
             emits_ ? ". Any other run fails" : ". Nothing checks that, so any other run may give wrong results"),
         .location = condition.location});
  }
  if (!told.empty()) lowered.model.metadata.emplace_back(metadata_key, join(lowered.conditions, "; "));
}

}  // namespace opweave::impl

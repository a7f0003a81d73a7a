#include "exporter/passes/torch/functionalize/functional_variant.hpp"

#include <algorithm>

#include "core/dispatch/source_calls.hpp"
#include "core/plugins/context.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Binding lets a source value stand for anything; among overloads, tensors and numbers must be told apart.
bool fits_by_type(const Call& call, const Record& record, const Program& program, const Registry& registry) {
  const auto arguments = ordered_arguments(registry.schema(record), call, *program.arena);
  const std::vector<Parameter>& parameters = registry.schema(record).parameters;
  for (std::size_t i = 0; arguments && i < parameters.size(); ++i) {
    const Datum& argument = (*arguments)[i];
    const bool is_tensor = argument.kind == OPW_SOURCE && program.values[id_of(argument)].type.kind == OPW_TENSOR;
    if (is_tensor && parameters[i].kind != Parameter::Kind::tensor && parameters[i].kind != Parameter::Kind::any)
      return false;
  }
  return arguments.has_value();
}

/// The named overload if the arguments fit it, or else another. A written argument that it lacks only receives.
void choose_overload(FunctionalVariant& variant, const std::vector<std::string_view>& written, const Program& program,
                     const Registry& registry) {
  const auto takes = [&](const Record* record) {
    if (record == nullptr) return false;
    const Schema& schema = registry.schema(*record);
    Call call{record->name, variant.call.arguments};
    // The two forms may call the tensor that they work on by different names. A view may be of another argument.
    if (!call.arguments.empty() && call.arguments.front().name == written.front() && !schema.parameters.empty() &&
        schema.parameters.front().kind == Parameter::Kind::tensor &&
        !(schema.is_view() &&
          std::ranges::count(call.arguments, schema.parameters.front().name, &Argument::name) > 0)) {
      call.arguments.front().name = schema.parameters.front().name;
    }
    std::erase_if(call.arguments, [&](const Argument& argument) {
      return !schema.index_of(argument.name) && std::ranges::find(written, argument.name) != written.end();
    });
    if (schema.writes() || schema.results.size() < written.size() || !fits_by_type(call, *record, program, registry))
      return false;
    variant.call = std::move(call);
    variant.record = record;
    return true;
  };
  if (!takes(registry.declared(variant.call.op)))
    std::ignore = std::ranges::any_of(registry.overloads(without_overload(variant.call.op)), takes);
}

}  // namespace

std::optional<FunctionalVariant> functional_variant_of(const SourceNode& node, const Record* record,
                                                       const Program& program, const Registry& registry,
                                                       Aliases& aliases) {
  const Entry* trait =
      record != nullptr ? registry.entry(record, OPW_ENTRY_TWIN) : registry.namespace_variants(node.op);
  if (trait == nullptr) return std::nullopt;
  const auto arguments =
      record != nullptr ? ordered_arguments(registry.schema(*record), node, *program.arena) : std::vector<Datum>{};
  if (!arguments) return std::nullopt;
  const std::optional<Datum> answer = ask_trait(program, node, *trait, *arguments);
  if (!answer && record != nullptr) throw UnclearWrite("it may write to an argument, and its pack cannot tell");
  const Data parts = items_of(answer.value_or(Datum{}));
  if (parts.size() < 2 || items_of(parts[1]).empty()) return std::nullopt;

  FunctionalVariant variant{{text_of(parts[0]), node.arguments}};
  if (parts.size() > 2) variant.typed_like_written = items_of(parts[2]);
  std::vector<std::string_view> names;
  for (const Datum& name : items_of(parts[1])) {
    names.push_back(text_of(name));
    const auto index = record != nullptr ? registry.schema(*record).index_of(names.back()) : std::nullopt;
    const auto given = std::ranges::find(node.arguments, names.back(), &Argument::name);
    if (!index && given == node.arguments.end())
      throw blame(*trait, cat(node.op, " has no argument '", names.back(), "'"));
    const Datum& target = index ? (*arguments)[*index] : given->value;
    const Parameter* parameter = index ? &registry.schema(*record).parameters[*index] : nullptr;
    variant.writes_lists = parameter != nullptr && (parameter->kind == Parameter::Kind::any || parameter->list) &&
                           parameter->type.ends_with("!)");
    if (variant.writes_lists && target.kind != OPW_SOURCE)
      throw UnclearWrite("it changes a list that is an input or an attribute of the module");
    variant.written.push_back(variant.writes_lists ? target : aliases.known(target, true));
  }
  choose_overload(variant, names, program, registry);
  return variant;
}

}  // namespace opweave::impl

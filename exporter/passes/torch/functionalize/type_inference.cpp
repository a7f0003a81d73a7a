#include "exporter/passes/torch/functionalize/type_inference.hpp"

#include "core/dispatch/operands.hpp"

namespace opweave::impl {

Inference::Inference(Program& program, const Registry& registry, const Target& target, const std::set<SourceId>& state)
    : program_(program),
      dispatcher_(program, registry, target, lowered_,
                  {.lower_block = [](const Block&, Data) -> std::vector<Datum> { throw Decline("has a subgraph"); },
                   .is_live = [](SourceId) { return true; },
                   .shows_dependents = false}) {
  lowered_.model.symbols = program.symbols;
  for (const ProgramInput& input : program.inputs) resolve(source_datum(input.value));
  for (const SourceId id : state) values_[id] = dispatcher_.sizes.placeholder(program.values[id].type).value();
}

/// What no node has computed, such as an input, is anything of its type.
Datum Inference::resolve(const Datum& leaf) {
  if (leaf.kind != OPW_SOURCE) return leaf;
  if (const auto found = values_.find(id_of(leaf)); found != values_.end()) return found->second;
  const SourceValue& source = program_.values[id_of(leaf)];
  const opw_kind kind = is_complex(source.type.dtype) ? OPW_COMPLEX_TENSOR : OPW_TENSOR;
  const std::optional<Datum> value = source.data ? handle(kind, lowered_.model.add_constant(source.data)->id)
                                                 : dispatcher_.sizes.placeholder(source.type);
  if (!value) throw Decline("an argument's type is unknown");
  return values_[id_of(leaf)] = *value;
}

std::optional<Datum> Inference::attempt(const SourceNode& node) {
  const Record* record = dispatcher_.registry.declared(node.op);
  if (record == nullptr || node.adapter) return std::nullopt;
  std::vector<Argument> arguments = node.arguments;
  try {
    for (Argument& argument : arguments) {
      argument.value = program_.arena->map(argument.value, [&](const Datum& leaf) { return resolve(leaf); });
    }
    DispatchResult dispatched;
    dispatcher_.node = &node;
    return dispatcher_.dispatch(*record, arguments, true, dispatched);
  } catch (const Decline&) {
    return std::nullopt;
  } catch (const ExportError&) {
    return std::nullopt;  // lowering meets the same fault, unless nothing uses the node
  }
}

RecordedType Inference::type_of(const Datum& result) {
  // The trial's own symbols mean nothing to a later lowering. Those of the inputs do.
  const auto lasting = [&](Sym size) { return substitute(size, program_.bindings); };
  if (result.kind == OPW_SIZE)
    return {.kind = OPW_SIZE, .dtype = i64, .value = lasting(size_of(result, *program_.symbols))};
  const Type& type = value_of(dispatcher_.builder, result)->type;
  const bool complex = result.kind == OPW_COMPLEX_TENSOR;
  RecordedType recorded{.kind = complex ? OPW_TENSOR : result.kind,
                        .dtype = complex ? promote(type.dtype, c64) : type.dtype};
  if (!type.dims || result.kind == OPW_NUMBER) return recorded;
  RecordedDims& shape = recorded.shape.emplace();
  for (const Sym size : *type.dims) shape.push_back(lasting(size));
  if (complex) shape.pop_back();
  return recorded;
}

Datum Inference::record(Datum& pattern, const Datum& result) {
  if (pattern.kind == OPW_NONE) return pattern;
  if (is_container(pattern) && (!is_container(result) || result.count != pattern.count)) return pattern;
  if (result.kind == OPW_SIZE || holds_value(result)) {
    program_.values[id_of(pattern)].type = type_of(result);
    values_[id_of(pattern)] = result;
    return pattern;
  }
  if (!is_container(result) || result.count == 0) return result;
  std::vector<Datum> patterns(items_of(pattern).begin(), items_of(pattern).end());
  while (patterns.size() < result.count) {
    patterns.push_back(source_datum(program_.add_value({.name = program_.values[id_of(pattern)].name})));
  }
  std::vector<Datum> meanings;
  for (std::size_t i = 0; i < result.count; ++i) meanings.push_back(record(patterns[i], items_of(result)[i]));
  pattern = program_.arena->list(patterns);
  return program_.arena->container(result.kind == OPW_DICT ? OPW_DICT : OPW_LIST, meanings);
}

std::vector<Datum> Inference::run(SourceNode& node) {
  std::vector<Datum> meanings = node.results;
  const std::optional<Datum> result = node.results.empty() ? std::nullopt : attempt(node);
  if (!result) return meanings;
  const bool single = node.results.size() == 1 && !(result->kind == OPW_TUPLE && result->count == 1);
  const Data results = single ? Data(&*result, 1) : items_of(*result);
  for (std::size_t i = 0; results.size() == meanings.size() && i < results.size(); ++i) {
    meanings[i] = record(node.results[i], results[i]);
  }
  return meanings;
}

bool needs_inference(const Program& program) {
  bool any = false;
  bool typed = false;
  for (const SourceNode& node : program.blocks.front().nodes) {
    for (const Datum& result : node.results) {
      for_each_source(result, [&](SourceId id) {
        const RecordedType& type = program.values[id].type;
        any = true;
        typed = typed || type.dtype != undefined || type.kind == OPW_SIZE;
      });
    }
    any = any || node.results.empty();
  }
  return any && !typed;
}

}  // namespace opweave::impl

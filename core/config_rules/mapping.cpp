#include "core/config_rules/mapping.hpp"

#include "core/dispatch/operands.hpp"
#include "core/dispatch/rule_context.hpp"
#include "ir/onnx/functions.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Scope = std::map<std::string, Datum, std::less<>>;

class Application {
 public:
  Application(const Mapping& mapping, RuleContext& cx, Data arguments)
      : mapping_(mapping), cx_(cx), builder_(cx.dispatcher().builder) {
    for (std::size_t i = 0; i < mapping.schema.parameters.size(); ++i)
      arguments_[mapping.schema.parameters[i].name] = arguments[i];
  }

  Datum run() {
    check_arguments();
    std::vector<Datum> inputs;
    for (const Operand& operand : mapping_.inputs) {
      const Datum input = value(operand, arguments_);
      const bool tensors = is_container(input) && input.count > 0 && items_of(input).front().kind == OPW_TENSOR;
      const Data items = tensors ? items_of(input) : Data(&input, 1);
      inputs.insert(inputs.end(), items.begin(), items.end());
    }
    const Datum attributes = dict(mapping_.attributes, arguments_);
    const std::vector<Datum> results =
        mapping_.function ? apply(*mapping_.function, inputs, attributes) : node(inputs, attributes);
    if (is_direct() && cx_.node->results.size() == 1 && is_container(cx_.node->results.front()))
      return cx_.arena.list(results);
    return results.size() == 1 ? results.front() : cx_.arena.container(OPW_TUPLE, results);
  }

 private:
  bool is_direct() { return cx_.about(OPW_ABOUT_RESULTS, {}).kind != OPW_NONE; }

  /// An argument that the rule does not mention must not matter.
  void check_arguments() const {
    for (const Operand& condition : mapping_.conditions) {
      if (!same(arguments_.at(condition.name), condition.literal))
        throw Decline(cat("is for another value of '", condition.name, "'"));
    }
    for (const Parameter& parameter : mapping_.schema.parameters) {
      const bool mentioned = std::ranges::count(mapping_.inputs, parameter.name, &Operand::refers_to) +
                                 std::ranges::count(mapping_.attributes, parameter.name, &Operand::refers_to) +
                                 std::ranges::count(mapping_.conditions, parameter.name, &Operand::name) >
                             0;
      if (!mentioned && parameter.kind != Parameter::Kind::placement &&
          !same(arguments_.at(parameter.name), parameter.fallback.value_or(Datum{}))) {
        throw Decline(Loss::schema,
                      cat("does not mention the argument '", parameter.name, "', which does not have its default"));
      }
    }
  }

  Datum value(const Operand& operand, const Scope& scope) {
    if (operand.tensor) return tensor_datum(builder_.constant(operand.tensor));
    const auto found = scope.find(operand.refers_to);
    return found != scope.end() ? found->second : operand.literal;
  }

  Datum dict(const std::vector<Operand>& operands, const Scope& scope) {
    std::vector<Datum> items;
    for (const Operand& operand : operands)
      items.insert(items.end(), {cx_.arena.text(operand.name), value(operand, scope)});
    return cx_.arena.container(OPW_DICT, items);
  }

  /// A model imports one version of a domain.
  void require_version(std::string_view op, int version) const {
    const std::string domain = node_named(op).domain;
    const auto imported = builder_.model().opsets.find(domain);
    if (imported == builder_.model().opsets.end() || imported->second == version) return;
    throw ExportError(
        Diagnostic::bad_config,
        cat("the config's rule for ", mapping_.schema.name, " needs version ", version, " of the domain ", domain,
            ", and another rule or a pack version ", imported->second, "; give them one 'version'"));
  }

  /// A model knows a function by its domain and name.
  void keep(const OnnxFunction& function) {
    std::vector<std::string>& kept = builder_.model().functions;
    std::string proto = function_at(function, builder_.target().opset());
    if (std::ranges::count(kept, proto) > 0) return;
    if (std::ranges::count(kept, function.op, function_name) > 0) {
      throw ExportError(Diagnostic::bad_config, cat("two rules of the config keep different functions under one name, ",
                                                    function.op, "; rename the one for ", mapping_.schema.name));
    }
    kept.push_back(std::move(proto));
  }

  std::vector<Datum> opaque(std::string_view op, Data inputs, const Datum& attributes, Data types) {
    const int version = mapping_.version.value_or(1);
    require_version(op, version);
    const Data results = items_of(cx_.emit_opaque(op, version, inputs, attributes, types));
    return {results.begin(), results.end()};
  }

  std::vector<Datum> node(Data inputs, const Datum& attributes) {
    std::vector<Datum> recorded;
    if (is_direct())
      for_each_source(cx_.arena.list(cx_.node->results), [&](SourceId id) { recorded.push_back(source_datum(id)); });
    const Node named = node_named(mapping_.node);
    if (named.domain.empty() || builder_.target().schema(named.domain, named.op) != nullptr) {
      if (mapping_.version) require_version(mapping_.node, *mapping_.version);
      return cx_.emit(mapping_.node, inputs, attributes,
                      std::max({recorded.size(), mapping_.schema.results.size(), std::size_t{1}}));
    }
    if (recorded.empty())
      throw Decline("no schema tells the types of its results, and the program does not record them here");
    return opaque(mapping_.node, inputs, attributes, recorded);
  }

  Datum constant(const Operand& attribute, const Scope& attributes) {
    const Datum given = value(attribute, attributes);
    if (attribute.name == "value") return cx_.to_tensor(given, undefined);
    return cx_.to_tensor(given, attribute.name.starts_with("value_float") ? f32 : i64);
  }

  std::vector<Datum> apply(const OnnxFunction& function, std::vector<Datum> inputs, const Datum& given) {
    if (inputs.size() != function.inputs.size())
      throw Decline(cat("its function takes ", function.inputs.size(), " inputs"));
    Scope values{{"", {}}};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].kind != OPW_NONE)
        inputs[i] = tensor_datum(holds_value(inputs[i]) && inputs[i].kind != OPW_NUMBER
                                     ? value_of(builder_, inputs[i])
                                     : to_tensor(builder_, inputs[i], undefined));
      values[function.inputs[i]] = inputs[i];
    }
    Scope attributes;
    for (const Operand& fallback : function.defaults) attributes[fallback.name] = value(fallback, {});
    for (const std::string& name : function.attributes) {
      if (const Datum attribute = find(given, name); attribute.kind != OPW_NONE) attributes[name] = attribute;
    }

    // A function that is kept is lowered all the same, which checks and types it. The optimizer then drops the copy.
    const std::size_t expanded = cx_.dispatcher().expanded;
    for (const OnnxFunction::Step& step : function.steps) {
      std::vector<Datum> operands;
      for (const std::string& name : step.inputs) operands.push_back(values.at(name));
      const bool is_constant = step.op == "Constant" && step.attributes.size() == 1 && step.outputs.size() == 1;
      std::vector<Datum> results;
      if (is_constant) results = {constant(step.attributes.front(), attributes)};
      if (!is_constant) results = cx_.emit(step.op, operands, dict(step.attributes, attributes), step.outputs.size());
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (!step.outputs[i].empty()) values[step.outputs[i]] = results[i];
      }
    }
    std::vector<Datum> results;
    for (const std::string& name : function.outputs) results.push_back(values.at(name));
    if (mapping_.inlined) return results;

    if (cx_.dispatcher().expanded != expanded)
      throw Decline(Loss::denied, "the target does not take the function as it is written; inline it");
    keep(function);
    return opaque(function.op, inputs, given, results);
  }

  const Mapping& mapping_;
  RuleContext& cx_;
  Builder& builder_;
  Scope arguments_;
};

}  // namespace

opw_status Mapping::lower(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  return guarded(cx, [&] {
    *result = Application(*static_cast<const Mapping*>(data), dynamic_cast<RuleContext&>(*cx), {args, count}).run();
  });
}

}  // namespace opweave::impl

#include "graph/builder.hpp"

#include <algorithm>

#include "graph/evaluate.hpp"
#include "graph/infer.hpp"
#include "graph/operands.hpp"
#include "graph/simplify.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

/// Larger results are left to tidying, which knows whether folding them would inflate the file.
constexpr std::int64_t most_folded_elements = 1024;
constexpr std::size_t most_nodes = 1'000'000;

bool is_small(const Value* value) {
  const auto shape = value->type.dims && !value->type.sequence ? fixed(*value->type.dims) : std::nullopt;
  if (!shape) return false;
  double count = 1;
  for (const std::int64_t size : *shape) count *= static_cast<double>(size);
  return count <= most_folded_elements;
}

/// A weight keeps its name, and is stored once however it is used.
bool is_foldable(const Value* value) { return value == nullptr || (value->is_constant() && !is_weight(*value)); }

}  // namespace

Builder::Builder(Model& model, const Target& target, Hooks hooks)
    : model_(model), target_(target), hooks_(std::move(hooks)), scopes_{&model.main()} {
  for (Value* value : model.main().inputs) provide_dims(value);
}

std::vector<Value*> Builder::emit(Node node, std::size_t outputs) {
  const OperatorForm* form = target_.form(node.domain, node.op);
  if (form == nullptr) {
    throw Fault(cat("emitted ", node.domain, node.domain.empty() ? "" : "::", node.op, ", which no schema declares"));
  }
  node.origin = origin_;
  target_.normalize(node);
  std::optional<Decline> refusal = target_.check_schema(node, outputs);

  const std::size_t hash = hash_of(node);
  if (const Node* earlier = equal_node(node, outputs, hash)) return earlier->outputs;

  // A node that the target would refuse is typed too: it may vanish or fold.
  try {
    type_outputs(node, outputs, *form);
  } catch (const Fault&) {
    if (!refusal) throw;
    node.outputs.clear();
    return stand_in(node, outputs, *refusal);
  }
  if (std::vector<Value*> simpler = shortcut(node); !simpler.empty()) return simpler;

  if (!refusal) refusal = target_.check_schema(node, outputs);
  if (!refusal) refusal = target_.check_profile(node);
  return refusal ? stand_in(node, outputs, *refusal) : append(std::move(node), hash);
}

std::vector<Value*> Builder::emit_opaque(Node node, const std::vector<Type>& outputs) {
  node.origin = origin_;
  std::ranges::sort(node.attributes, {}, &Attribute::name);
  for (const Type& type : outputs) node.outputs.push_back(model_.add_value(type, scopes_.back()));
  if (const std::optional<Decline> refusal = target_.check_profile(node)) throw Decline(*refusal);
  return append(std::move(node), 0);
}

Value* Builder::emit_check(Node node, Type type) {
  node.origin = origin_;
  node.checks = true;
  node.outputs = {model_.add_value(std::move(type), scopes_.back())};
  if (!is_accepted(target_, node)) return nullptr;
  const std::size_t hash = hash_of(node);
  if (const Node* earlier = equal_node(node, 1, hash); earlier != nullptr && earlier->checks)
    return earlier->outputs.front();
  Value* result = append(std::move(node), hash).front();
  nodes_.emplace(hash, result->producer);
  return result;
}

void Builder::note(SizeFact fact) {
  if (facts_ == nullptr || symbols_in(fact.formula).empty()) return;
  // A subgraph need not run, so what its operators demand is no fact around it.
  if (depth() > 1 && fact.kind != SizeFact::Kind::defined) fact.kind = SizeFact::Kind::compared;
  facts_->push_back(std::move(fact));
}

Value* Builder::op(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
  return emit({.op = std::move(op), .inputs = std::move(inputs), .attributes = std::move(attributes)}, 1).front();
}

Value* Builder::cast(Value* value, DType dtype) {
  if (value->type.dtype == dtype) return value;
  return op("Cast", {value}, {{"to", static_cast<std::int64_t>(dtype)}});
}

Value* Builder::constant(TensorPtr data) {
  const std::size_t hash = hash_of(*data);
  for (auto [it, end] = constants_.equal_range(hash); it != end; ++it) {
    if (identical(*it->second->data, *data)) return it->second;
  }
  return constants_.emplace(hash, model_.add_constant(std::move(data)))->second;
}

void Builder::type_outputs(Node& node, std::size_t outputs, const OperatorForm& form) {
  for (std::size_t i = 0; i < outputs; ++i) node.outputs.push_back(model_.add_value({}, scopes_.back()));
  if (form.entry == nullptr) {
    std::vector<SizeFact> facts;
    infer_outputs(node, form, *model_.symbols, collects_facts() ? &facts : nullptr);
    for (SizeFact& fact : facts) note(std::move(fact));
    for (Value* output : node.outputs) shorten_dims(output);
  } else if (hooks_.infer) {
    hooks_.infer(node, form);
  } else {
    throw Decline(cat(node.op, " cannot be typed at this stage"));
  }
}

std::vector<Value*> Builder::shortcut(const Node& node) {
  if (!node.domain.empty() || !is_deterministic(node)) return {};
  if (node.outputs.size() == 1) {
    const Value& output = *node.outputs.front();
    if (const auto numbers = output.sizes && is_small(&output) ? fixed(*output.sizes) : std::nullopt) {
      return {constant(tensor_of_integers(output.type.dtype, fixed(output.type.dims.value()).value(), *numbers))};
    }
  }
  if (std::vector<Value*> constants = folded(node); !constants.empty()) return constants;
  Value* simpler = node.outputs.size() == 1 ? simplify(*this, node) : nullptr;
  return simpler != nullptr ? std::vector{simpler} : std::vector<Value*>{};
}

std::vector<Value*> Builder::folded(const Node& node) {
  if (!std::ranges::all_of(node.inputs, is_foldable) || !std::ranges::all_of(node.outputs, is_small)) return {};
  std::vector<TensorPtr> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.push_back(input != nullptr ? input->data : nullptr);
  std::vector<Value*> results;
  for (const TensorPtr& result : evaluate(node, inputs)) {
    results.push_back(constant(tensor_of_bytes(result->dtype(), result->shape(), result->bytes())));
  }
  if (results.size() != node.outputs.size()) results.clear();
  return results;
}

std::vector<Value*> Builder::stand_in(const Node& node, std::size_t outputs, const Decline& why) {
  std::vector<Value*> results;
  if (const std::optional<Widening> widening = target_.widening(node, outputs)) {
    const Mark before = mark();
    try {
      results = widened(node, outputs, *widening);
    } catch (const Decline&) {
      roll_back(before);
    }
  }
  if (results.empty()) {
    if (!hooks_.expand) throw Decline(why);
    results = hooks_.expand(node, outputs, why);
  }
  // The node's own inference often knows sizes that are lost in its stand-in.
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Type& wanted = node.outputs[i]->type;
    const Type& got = results[i]->type;
    if (got.dtype != wanted.dtype || (got.dims && wanted.dims && got.dims->size() != wanted.dims->size())) {
      throw Fault(cat("the expansion of ", node.op, " gave ", to_text(got), " for ", to_text(wanted)));
    }
    if (!wanted.dims) continue;
    Dims dims = *wanted.dims;
    for (std::size_t d = 0; got.dims && d < dims.size(); ++d) {
      if ((*got.dims)[d].known() || !can_compute(dims[d])) dims[d] = (*got.dims)[d];
    }
    refine(results[i], std::move(dims));
  }
  return results;
}

std::vector<Value*> Builder::widened(const Node& node, std::size_t outputs, const Widening& widening) {
  Node wide{.domain = node.domain, .op = node.op, .inputs = node.inputs, .attributes = widening.attributes};
  for (std::size_t i = 0; i < widening.inputs.size() && i < wide.inputs.size(); ++i) {
    if (widening.inputs[i] != undefined) wide.inputs[i] = cast(wide.inputs[i], widening.inputs[i]);
  }
  std::vector<Value*> results = emit(std::move(wide), outputs);
  for (std::size_t i = 0; i < widening.outputs.size() && i < results.size(); ++i) {
    if (widening.outputs[i] != undefined) results[i] = cast(results[i], widening.outputs[i]);
  }
  return results;
}

const Node* Builder::equal_node(const Node& node, std::size_t outputs, std::size_t hash) const {
  for (auto [it, end] = nodes_.equal_range(hash); it != end; ++it) {
    const Node& other = *it->second;
    if (other.outputs.size() == outputs && computes_the_same(other, node) && in_scope(other.outputs.front()))
      return &other;
  }
  return nullptr;
}

std::vector<Value*> Builder::append(Node node, std::size_t hash) {
  if (model_.nodes.size() >= most_nodes) {
    throw Stop(Diagnostic::limit_exceeded, cat("the ONNX graph would have more than ", most_nodes, " nodes"));
  }
  for_each_subgraph(
      node, [&](const Graph& inner) { node.checks = node.checks || std::ranges::any_of(inner.nodes, &Node::checks); });
  Node& added = model_.nodes.emplace_back(std::move(node));
  scopes_.back()->nodes.push_back(&added);
  for (Value* output : added.outputs) {
    output->producer = &added;
    provide_dims(output);
  }
  // Nothing says that an operator of another domain gives the same result twice.
  if (added.domain.empty() && is_deterministic(added)) nodes_.emplace(hash, &added);
  return added.outputs;
}

Value* Builder::input(Type type) {
  Value* value = model_.add_value(std::move(type), scopes_.back());
  scopes_.back()->inputs.push_back(value);
  provide_dims(value);
  return value;
}

void Builder::refine(Value* value, Dims dims) {
  // What holds inside a branch need not hold around it.
  if (value->graph != scopes_.back()) return;
  value->type.dims = std::move(dims);
  shorten_dims(value);
  provide_dims(value);
}

void Builder::open_graph() { scopes_.push_back(&model_.graphs.emplace_back(Graph{.parent = scopes_.back()})); }

Graph* Builder::close_graph(std::vector<Value*> outputs) {
  Graph* graph = scopes_.back();
  graph->outputs = std::move(outputs);
  scopes_.pop_back();
  return graph;
}

bool Builder::in_scope(const Value* value) const {
  return value->graph == nullptr || std::ranges::find(scopes_, value->graph) != scopes_.end();
}

Builder::Mark Builder::mark() const {
  return {scopes_.size(), scopes_.back()->nodes.size(), model_.conditions.size(),
          facts_ != nullptr ? facts_->size() : 0};
}

void Builder::roll_back(const Mark& mark) {
  scopes_.resize(mark.scopes);
  model_.conditions.resize(mark.conditions);
  if (facts_ != nullptr) facts_->resize(mark.facts);
  std::vector<Node*>& nodes = scopes_.back()->nodes;
  for (; nodes.size() > mark.nodes; nodes.pop_back()) {
    if (discarded_ == nullptr) discarded_ = &model_.graphs.emplace_back();
    for (Value* output : nodes.back()->outputs) output->graph = discarded_;
  }
}

}  // namespace opweave::core

#include "ir/builder/builder.hpp"

#include <algorithm>

#include "ir/builder/evaluate/evaluate.hpp"
#include "ir/builder/infer/infer.hpp"
#include "ir/builder/simplify/simplify.hpp"
#include "ir/legality/schemas.hpp"
#include "ir/onnx/operands.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Larger results are left to the optimizer, which knows whether folding them would inflate the file.
constexpr std::int64_t most_folded_elements = 1024;
constexpr std::size_t most_nodes = 1'000'000;

bool is_small(const Value* value) {
  const auto shape = value->type.dims && !value->type.sequence ? static_sizes(*value->type.dims) : std::nullopt;
  if (!shape) return false;
  double count = 1;
  for (const std::int64_t size : *shape) count *= static_cast<double>(size);
  return count <= most_folded_elements;
}

/// A weight keeps its name, and is stored once however it is used.
bool is_foldable(const Value* value) { return value == nullptr || (value->is_constant() && !is_weight(*value)); }

/// A value equal to the only output of `node`, which is typed but not yet in the graph: one that exists, or the result
/// of a simpler node emitted through `builder`. Null if there is none.
Value* simplify(Builder& builder, const Node& node) {
  Replacement replacement =
      simplified({node, builder.target(), [&](TensorPtr data) { return builder.constant(std::move(data)); }});
  if (!replacement.node) return replacement.value;
  replacement.node->outputs.clear();
  Value* result = builder.emit(std::move(*replacement.node), 1).front();
  // A -1 in a shape says less than the size that it replaces.
  const auto& dims = node.outputs.front()->type.dims;
  const auto computable = [&](Sym size) { return builder.can_compute(size); };
  if (dims && dims != result->type.dims && result->producer != nullptr && std::ranges::all_of(*dims, computable)) {
    builder.refine(result, *dims);
  }
  return result;
}

}  // namespace

Builder::Builder(Model& model, const Target& target, Hooks hooks)
    : model_(model), target_(target), hooks_(std::move(hooks)), scopes_{&model.main()} {
  for (Value* value : model.main().inputs) provide_dims(value);
}

std::vector<Value*> Builder::emit(Node node, std::size_t outputs) {
  const OperatorSchema* schema = target_.schema(node.domain, node.op);
  if (schema == nullptr) {
    throw PluginError(cat("emitted ", qualified_name(node.domain, node.op), ", which no schema declares"));
  }
  node.origin = origin_;
  target_.normalize(node);
  std::optional<Decline> refusal = target_.check_schema(node, outputs);

  const std::size_t hash = hash_of(node);
  if (const Node* earlier = equal_node(node, outputs, hash)) return earlier->outputs;

  // A node that the target would refuse is typed too: it may vanish or fold.
  try {
    type_outputs(node, outputs, *schema);
  } catch (const PluginError&) {
    if (!refusal) throw;
    node.outputs.clear();
    return replace_refused(node, outputs, *refusal);
  }
  if (std::vector<Value*> replacement = shortcut(node); !replacement.empty()) return replacement;

  if (!refusal) refusal = target_.check_schema(node, outputs);
  if (!refusal) refusal = target_.check_profile(node);
  return refusal ? replace_refused(node, outputs, *refusal) : append(std::move(node), hash);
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

void Builder::type_outputs(Node& node, std::size_t outputs, const OperatorSchema& schema) {
  for (std::size_t i = 0; i < outputs; ++i) node.outputs.push_back(model_.add_value({}, scopes_.back()));
  if (schema.entry == nullptr) {
    std::vector<SizeFact> facts;
    infer_outputs(node, schema, *model_.symbols, collects_facts() ? &facts : nullptr);
    for (SizeFact& fact : facts) note(std::move(fact));
    for (Value* output : node.outputs) shorten_dims(output);
  } else if (hooks_.infer) {
    hooks_.infer(node, schema);
  } else {
    throw Decline(cat(node.op, " cannot be typed outside lowering"));
  }
}

std::vector<Value*> Builder::shortcut(const Node& node) {
  if (!node.domain.empty() || !is_deterministic(node)) return {};
  if (node.outputs.size() == 1) {
    const Value& output = *node.outputs.front();
    if (const auto numbers = output.sizes && is_small(&output) ? static_sizes(*output.sizes) : std::nullopt) {
      return {
          constant(tensor_of_integers(output.type.dtype, static_sizes(output.type.dims.value()).value(), *numbers))};
    }
  }
  if (std::vector<Value*> constants = folded(node); !constants.empty()) return constants;
  Value* replacement = node.outputs.size() == 1 ? simplify(*this, node) : nullptr;
  return replacement != nullptr ? std::vector{replacement} : std::vector<Value*>{};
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

std::vector<Value*> Builder::replace_refused(const Node& node, std::size_t outputs, const Decline& why) {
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
  // The node's own inference often knows sizes that are lost in what replaces it.
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Type& wanted = node.outputs[i]->type;
    const Type& got = results[i]->type;
    if (got.dtype != wanted.dtype || (got.dims && wanted.dims && got.dims->size() != wanted.dims->size())) {
      throw PluginError(cat("the expansion of ", node.op, " gave ", to_text(got), " for ", to_text(wanted)));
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
    throw ExportError(Diagnostic::limit_exceeded, cat("the ONNX graph would have more than ", most_nodes, " nodes"));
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

void Builder::enter(Graph& graph) {
  scopes_.push_back(&graph);
  for (Value* value : graph.inputs) provide_dims(value);
}

void Builder::adopt(Node& node) {
  scopes_.back()->nodes.push_back(&node);
  for (Value* output : node.outputs) {
    if (output != nullptr) provide_dims(output);
  }
}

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

}  // namespace opweave::impl

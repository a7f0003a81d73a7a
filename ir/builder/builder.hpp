// The only way by which nodes enter the ONNX graph, so that each is checked, typed, folded and merged with its equals.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/legality/target.hpp"
#include "ir/onnx/graph.hpp"
#include "support/errors.hpp"

namespace opweave::impl {

class Builder {
 public:
  /// What only packs know.
  struct Hooks {
    /// Emits something else for a node that the target does not take, or rethrows `why`.
    std::function<std::vector<Value*>(const Node& node, std::size_t outputs, const Decline& why)> expand;
    /// Types the outputs of a node of a pack's domain.
    std::function<void(Node& node, const OperatorSchema& schema)> infer;
  };

  /// A point to roll back to.
  struct Mark {
    std::size_t scopes;
    std::size_t nodes;
    std::size_t conditions;
    std::size_t facts;
  };

  Builder(Model& model, const Target& target, Hooks hooks = {});

  /// Appends `node`, whose outputs are still empty, and returns values equal to its outputs.
  /// Throws Decline if the target cannot take it in any way, and PluginError if it is invalid.
  std::vector<Value*> emit(Node node, std::size_t outputs);
  Value* op(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {});
  /// Appends a node that has no schema, with outputs of the given types.
  std::vector<Value*> emit_opaque(Node node, const std::vector<Type>& outputs);
  /// Appends a node of a runtime check, which is neither simplified nor replaced. Null if the target does not take it.
  Value* emit_check(Node node, Type type);
  Value* cast(Value* value, DType dtype);
  /// Equal small constants are one value.
  Value* constant(TensorPtr data);
  /// An int64 tensor of rank 1, computed from the shapes of the tensors in scope.
  Value* tensor_of(const Dims& sizes);
  /// The same with rank 0.
  Value* scalar_of(Sym size);
  /// The one element of an integer tensor.
  Sym size_from(Value* value);

  /// A new input of the current graph.
  Value* input(Type type);
  /// Replaces the sizes of a tensor by others that are known to be equal.
  void refine(Value* value, Dims dims);
  /// Tells how to compute a symbol that is no tensor's size.
  void define(Sym symbol, Sym definition);
  /// Whether `size` can be computed in the current graph.
  [[nodiscard]] bool can_compute(Sym size) const;

  /// From now on, what operators say about sizes is appended to `facts`.
  void collect_facts(std::vector<SizeFact>* facts) { facts_ = facts; }
  [[nodiscard]] bool collects_facts() const { return facts_ != nullptr; }
  void note(SizeFact fact);

  void open_graph();
  Graph* close_graph(std::vector<Value*> outputs);
  /// For a pass that builds a finished graph anew: these two go into one of its subgraphs and out again, and `adopt`
  /// appends one of its nodes as it is.
  void enter(Graph& graph);
  void leave() { scopes_.pop_back(); }
  void adopt(Node& node);
  [[nodiscard]] std::size_t depth() const { return scopes_.size(); }
  [[nodiscard]] const Graph* graph() const { return scopes_.back(); }
  [[nodiscard]] bool in_scope(const Value* value) const;

  [[nodiscard]] Mark mark() const;
  void roll_back(const Mark& mark);

  void set_origin(const Origin* origin) { origin_ = origin; }
  [[nodiscard]] const Origin* origin() const { return origin_; }
  [[nodiscard]] const Target& target() const { return target_; }
  Model& model() { return model_; }

 private:
  /// Where a size can be read: an axis of a tensor, or (axis -1) its only element.
  struct Provider {
    Value* value;
    std::int64_t axis;
  };

  std::vector<Value*> shortcut(const Node& node);
  std::vector<Value*> replace_refused(const Node& node, std::size_t outputs, const Decline& why);
  std::vector<Value*> widened(const Node& node, std::size_t outputs, const Widening& widening);
  void type_outputs(Node& node, std::size_t outputs, const OperatorSchema& schema);
  std::vector<Value*> folded(const Node& node);
  [[nodiscard]] const Node* equal_node(const Node& node, std::size_t outputs, std::size_t hash) const;
  std::vector<Value*> append(Node node, std::size_t hash);

  void provide(Sym size, Provider provider);
  void provide_dims(Value* value);
  [[nodiscard]] const Provider* provider_of(Sym size) const;
  void shorten_dims(Value* value);
  Value* compute(Sym size, bool scalar);
  Value* compute_terms(const Expr& expr, bool scalar);
  Value* compute_atom(const Atom& atom, bool scalar);
  Value* read(const Provider& provider, bool scalar);
  Value* number(std::int64_t value, bool scalar);

  Model& model_;
  const Target& target_;
  Hooks hooks_;
  const Origin* origin_ = nullptr;
  std::vector<SizeFact>* facts_ = nullptr;
  std::vector<Graph*> scopes_;
  /// Where values go when they are rolled back. Like those of a closed subgraph they are then out of scope, and the
  /// tables below pass them over.
  Graph* discarded_ = nullptr;
  std::unordered_multimap<std::size_t, Node*> nodes_;
  std::unordered_map<const Expr*, Provider> providers_;
  std::unordered_multimap<std::size_t, Value*> constants_;
  std::unordered_map<const Expr*, Sym> definitions_;
};

}  // namespace opweave::impl

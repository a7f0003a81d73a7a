// What is written, in which order and under which names. All of it follows from the outputs, not from emission.
#pragma once

#include <memory_resource>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// Hands out each name once, adding "_1", "_2"... to a wish that is taken.
class UniqueNames {
 public:
  explicit UniqueNames(std::size_t expected) : next_suffix_(expected, &memory_) {}
  /// The name lives as long as this.
  std::string_view take(std::string_view wish);

 private:
  /// Keeps the entries of a large graph close together.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::pmr::string, std::size_t> next_suffix_;
};

struct PlannedNode {
  const Node* node;
  std::string_view name;
};

struct PlannedGraph {
  std::string name;
  std::vector<PlannedNode> nodes;
  /// What it reads of the graphs around it.
  std::vector<const Value*> captures;
};

class Plan {
 public:
  /// `model` must outlive it.
  explicit Plan(const Model& model);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const PlannedGraph& of(const Graph& graph) const { return graphs_.at(&graph); }
  /// The inputs' defaults, then the constants in order of use.
  [[nodiscard]] const std::vector<const Value*>& initializers() const { return initializers_; }
  [[nodiscard]] std::string_view name_of(const Value& value) const { return names_[value.id]; }
  /// Of a size that is not known, in the type of a planned value.
  [[nodiscard]] const std::string& name_of(Sym size) const { return size_names_.at(size.expr()); }
  [[nodiscard]] const std::set<std::string>& domains() const { return domains_; }

 private:
  const PlannedGraph& order(const Graph& graph);
  std::vector<const Value*> operands_of(const Node& node);

  void name_graph(const Graph& graph, const std::string& name);
  void name_node(PlannedNode& planned);
  void name_value(const Value& value, std::string_view wish);
  void name_sizes();

  const Model& model_;
  std::unordered_map<const Graph*, PlannedGraph> graphs_;
  std::vector<const Value*> initializers_;
  std::set<std::string> domains_{""};

  UniqueNames node_names_;
  UniqueNames value_names_;
  std::vector<std::string_view> names_;  ///< by the value's id
  std::vector<Sym> sizes_;               ///< in order of appearance
  std::unordered_map<const Expr*, std::string> size_names_;
};

}  // namespace opweave::impl

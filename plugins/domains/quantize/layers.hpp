// Finds the nodes whose weights can be quantized.
#pragma once

#include <deque>
#include <map>
#include <opweave/rewrite.hpp>

namespace opweave::quantize {

/// Tells tensors apart.
inline std::int64_t id_of(Value tensor) { return Arg(tensor).raw().as.i; }

struct Layer;

/// A constant, seen as a matrix with a row for each output feature or for each entry of a table.
struct Weight {
  Value constant;
  std::string name;
  Ints order;  ///< of the constant's axes, which puts those of the rows first
  Ints shape;  ///< in that order
  std::int64_t rows;
  std::int64_t columns;
  std::vector<const Layer*> layers;
};

struct Layer {
  enum class Kind : std::uint8_t {
    linear,       ///< MatMul or Gemm with a matrix
    embedding,    ///< Gather along the first axis
    convolution,  ///< Conv or ConvTranspose
    batched,      ///< MatMul with a stack of matrices
  };

  Kind kind;
  OnnxNode node;
  std::string name;  ///< its module's or, outside any module, its weight's
  const Weight* weight;
  /// Whether the node takes the weight with its first two axes swapped, as MatMul does.
  bool swaps_axes;
  bool in_subgraph;
};

/// The user's list of what stays in float: modules or weights, separated by commas, in which * stands for any text.
class Exclusions {
 public:
  explicit Exclusions(std::string_view list);

  /// Also true for what lies inside a listed module.
  bool has(std::string_view name);
  /// Declines if `has` was never true for one of them.
  void require_all_used() const;

 private:
  std::map<std::string, bool> used_;
};

class Layers {
 public:
  /// Takes the layers that `wanted` accepts. A weight that another node reads too stays as it is, since it would
  /// otherwise be stored twice.
  Layers(Context& cx, const WholeGraph& graph, const std::function<bool(const Layer&)>& wanted);

  /// Null if the node is none of them.
  [[nodiscard]] const Layer* of(const OnnxNode& node) const;
  [[nodiscard]] const std::deque<Layer>& all() const { return layers_; }
  /// Whether the user has excluded the module of a node that has no weight.
  bool excludes(const OnnxNode& node);

 private:
  std::optional<Layer> layer_in(const OnnxNode& node, bool in_subgraph);

  Context& cx_;
  Exclusions exclusions_;
  std::map<std::tuple<std::int64_t, Ints, std::int64_t>, Weight> weights_;
  std::deque<Layer> layers_;
  std::map<std::int64_t, const Layer*> by_output_;
};

/// The module that computes a tensor, or "".
std::string module_of(Value tensor);

}  // namespace opweave::quantize

// What the modes share.
#pragma once

#include "loss.hpp"
#include "store.hpp"

namespace opweave::quantize {

/// One export's quantization.
class Job {
 public:
  /// Declines if `wanted` leaves no layer.
  Job(Context& cx, WholeGraph& graph, const std::function<bool(const Layer&)>& wanted);

  /// Offers each node to `replace`, which returns what replaces its one output, or a false Value. Then it reports.
  void run(const std::function<Value(Context&, const OnnxNode&)>& replace);

  /// 8 bits with a scale for each row, for a kernel that multiplies integers. Those of a table, if no such layer reads
  /// it.
  [[nodiscard]] Format integer_format(const Weight& weight) const;
  /// `replace`'s result, or a false Value with a warning if the target cannot take it.
  static Value if_possible(Context& cx, const Layer& layer, const std::function<Value()>& replace);
  /// Refuses the mode, because of something that the target lacks.
  [[noreturn]] void refuse(const std::string& objection, const std::string& remedy) const;

  Context& cx;
  WholeGraph& graph;
  Layers layers;
  Store store;
  LossMeter loss;
};

/// A shorter row takes no less room with its scale, or with the padding of its block.
inline bool has_long_rows(const Layer& layer) { return layer.weight->columns >= std::int64_t{lanes}; }

/// The first of a weight's layers that is no embedding, or null. A tied table is stored as that layer wants it.
const Layer* main_layer_of(const Weight& weight);

/// Applies a Gemm's factors and bias to the product of its first two inputs. A MatMul has none.
Value finish_linear(const OnnxNode& node, Value product);

// The modes

/// `int4` and `int8`.
void quantize_weights(Context& cx, WholeGraph& graph, int bits);
void quantize_dynamically(Context& cx, WholeGraph& graph);
void quantize_statically(Context& cx, WholeGraph& graph);

}  // namespace opweave::quantize

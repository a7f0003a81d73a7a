// The constants that hold quantized weights.
#pragma once

#include <set>

#include "layers.hpp"
#include "matrix.hpp"

namespace opweave::quantize {

/// One weight in one format.
struct Stored {
  const Weight* weight;
  Format format;
  bool swaps_axes;
  /// Packed, [rows, blocks, bytes]. Otherwise in the weight's shape, perhaps with two axes swapped.
  Value levels;
  /// [rows, blocks], swapped likewise; [rows] for a format without blocks; of rank 0 if all rows share one.
  Value scales;
  std::shared_ptr<Matrix> matrix;
  /// The elements of `scales`, if they were chosen before writing.
  std::vector<float> known_scales;
};

class Store {
 public:
  /// Gets the least scale of each row, and may raise any. If it leaves only one, all rows share that.
  using AdjustScales = std::function<void(std::vector<float>&)>;

  /// `cx` is that of the whole graph.
  explicit Store(Context& cx) : cx_(cx) {}

  /// Equal calls give the same constants.
  const Stored& of(const Weight& weight, Format format, bool swaps_axes, const AdjustScales& adjust = {});
  /// Reports the error of each of the weights, and how many bits it has, if they differ in that.
  void add_metrics(WholeGraph& graph, const std::set<const Weight*>& weights) const;

 private:
  Context& cx_;
  std::deque<Stored> stored_;
  std::map<std::tuple<const Weight*, Format, bool>, const Stored*> index_;
};

/// A new constant on each call, with a zero point for each of the scales. For 8 bits without blocks.
Value zero_points_of(Context& cx, const Stored& stored);

/// DequantizeLinear, in the shape of the weight, with its axes swapped as they are stored. Not for a packed one.
Value dequantized(Context& cx, const Stored& stored, Value zero_points = {});

/// The entries of a table at `indices`, as float32. Only those are dequantized. For 8 bits that are not packed.
Value looked_up(Context& cx, const Stored& table, Value indices);

/// Why the target would not take what `emit` writes, or "" if it would. Nothing is left of it.
std::string objection_to(Context& cx, const std::function<void()>& emit);

/// A constant of zeros, as an operand for such a trial.
Value trial_operand(Context& cx, DType dtype, const Ints& shape);

}  // namespace opweave::quantize

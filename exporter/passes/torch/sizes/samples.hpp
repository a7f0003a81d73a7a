// Sizes at which to evaluate a program's conditions. Guards are nested divisions and remainders that no algebra of
// ours could compare, but two that agree at all of these sizes are taken to be the same.
#pragma once

#include "exporter/passes/torch/sizes/input_sizes.hpp"

namespace opweave::impl {

struct Sample {
  Point point;
  /// The number that the changed sizes have here.
  std::int64_t size = 0;
  /// Lazily, what the operators make of it.
  std::optional<bool> pytorch_accepts;
  std::optional<bool> onnx_accepts;
  /// How many of the guards, from the first on, are known to hold.
  std::size_t guards_held = 0;
};

/// Each sample is the example with one size changed, or with several changed to one number.
class Samples {
 public:
  explicit Samples(const std::vector<InputSize>& sizes) : sizes_(sizes) {}

  /// Gives `symbol` the value of `number` in every sample. Call it before `around`.
  void define(Sym symbol, Formula number) { definitions_.emplace_back(symbol, std::move(number)); }

  /// The samples in which the sizes of `formula` change: small and large ones, and those on both sides of where it
  /// turns.
  std::vector<Sample*> around(const Formula& formula);

 private:
  /// The sizes that change, by index, and whether those that the capture merged with them follow.
  using Direction = std::pair<std::vector<std::size_t>, bool>;
  using Line = std::map<std::int64_t, Sample>;

  [[nodiscard]] std::set<Direction> directions_of(const Formula& formula) const;
  [[nodiscard]] Point point_at(const Direction& direction, std::int64_t size) const;
  void add(const Direction& direction, std::int64_t size);
  void add_usual_sizes(const Direction& direction);
  void add_turns(const Direction& direction, const Formula& formula);

  const std::vector<InputSize>& sizes_;
  std::vector<std::pair<Sym, Formula>> definitions_;
  std::map<Direction, Line> lines_;
};

}  // namespace opweave::impl

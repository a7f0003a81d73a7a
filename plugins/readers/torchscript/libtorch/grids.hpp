// Rules see a quantized tensor as its real numbers, so only operators for which that is known to be right get one.
#pragma once

#include "archive.hpp"

namespace opweave::torchscript {

/// Follows, for each quantized tensor, how its integers map to the real numbers that stand for it.
class Grids {
 public:
  explicit Grids(Archive& archive) : archive_(archive) {}

  [[nodiscard]] bool contains(const torch::jit::Value* value) const { return grids_.contains(value); }
  /// Takes note of a node that has been added. Returns what replaces its result, if that must be rounded.
  std::optional<Arg> follow(torch::jit::Node& node, const Operation& operation);

  /// Whether its result depends on the grid of a tensor, which no rule could tell: as the integers, the scale and the
  /// zero point do, and a sum or a product with a number.
  [[nodiscard]] bool is_query(const torch::jit::Node& node) const;
  Arg answer(const torch::jit::Node& node, const Args& arguments);

 private:
  struct Grid {
    Arg scale;  ///< none if it is not known
    Arg zero_point;
    Arg dtype;
  };

  [[nodiscard]] std::optional<Grid> of_inputs(const torch::jit::Node& node) const;
  void join_branches(const torch::jit::Node& node);
  void assign(const torch::jit::Node& node, const Grid& grid);

  Archive& archive_;
  std::map<const torch::jit::Value*, Grid> grids_;
};

}  // namespace opweave::torchscript

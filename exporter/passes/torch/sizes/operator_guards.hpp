// The guards that a program's operators would raise by themselves when PyTorch captures them.
#pragma once

#include "exporter/passes/lower/lower.hpp"
#include "exporter/passes/torch/sizes/guard_parser.hpp"
#include "exporter/passes/torch/sizes/samples.hpp"

namespace opweave::impl {

class OperatorGuards {
 public:
  /// The recorded types of `program` are in the inputs' own symbols, and `trial` is its lowering.
  OperatorGuards(const Program& program, const Lowered& trial);

  /// Whether one of them is the same as `guard`, or as its opposite, at all of `samples`. False unless `guard` turns.
  /// With a `form`, it must also be written as that one would be: `n > 2` is not the `3 <= n` of x[:3].
  [[nodiscard]] bool explain(const Formula& guard, const std::vector<Sample*>& samples,
                             const GuardSyntax& form = {}) const;

 private:
  struct Comparison {
    Sym left;
    Formula::Op op;
    Sym right;
    bool of_remainder = false;  ///< it is `left % right` that is compared, with 0

    [[nodiscard]] std::optional<bool> at(const Point& point) const;
    [[nodiscard]] bool may_be_written(const GuardSyntax& form) const;
  };

  void add(const Comparison& comparison);
  void add_orders(Sym a, Sym b);
  void add_fact(const Formula& formula);
  void add_layout(const Dims& shape, const Dims& strides);
  void add_reshape(const Dims& from, const Dims& to, bool same_strides);

  std::vector<Comparison> comparisons_;
  std::set<std::vector<std::int64_t>> seen_;
};

}  // namespace opweave::impl

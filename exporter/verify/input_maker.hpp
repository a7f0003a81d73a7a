// Inputs of any size, made from the examples or made up.
#pragma once

#include "exporter/verify/npz.hpp"
#include "exporter/verify/subject.hpp"

namespace opweave::impl {

/// What made-up values are like. A program that rejects one kind, as out of range, may take the next.
enum class Filling : std::uint8_t { varied, positive, zeros };

class InputMaker {
 public:
  /// `examples` has an entry for each required input. Where that is null, the program's own counts, if it has one.
  InputMaker(const Subject& subject, Tensors examples);

  /// Null where not even its sizes are known.
  [[nodiscard]] const Tensors& examples() const { return examples_; }
  /// The examples, if they are complete and the model takes them as they are.
  [[nodiscard]] std::optional<Arrays> unchanged() const;
  /// Whether an example holds one float throughout, such as zero, and so hides most faults.
  [[nodiscard]] bool has_uniform_example() const;

  /// The fillings that give different inputs.
  [[nodiscard]] std::vector<Filling> fillings() const;
  /// The examples, cut short or extended. Throws Decline if a size is negative or a dtype cannot be made.
  [[nodiscard]] Arrays at(const Bindings& sizes, Filling filling) const;

 private:
  enum class Kind : std::uint8_t { missing, uniform, varied };

  [[nodiscard]] bool is_made_up(std::size_t input, Filling filling) const;

  const Subject& subject_;
  Tensors examples_;
  std::vector<Kind> kinds_;
};

/// The inputs with their floats moved by a few units in the last place. Rounds 1 and 2, 3 and 4... move in opposite
/// directions. Round numbers such as 0 and 0.5 are mostly exact, and move only if `all` is set.
Arrays disturbed(Arrays inputs, int round, bool all);

}  // namespace opweave::impl

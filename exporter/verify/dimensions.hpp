// The dynamic dimensions of a model's inputs, and the sizes at which it is worth trying.
#pragma once

#include "exporter/verify/subject.hpp"

namespace opweave::impl {

/// None if `sizes` does not tell it, or if it is undefined there.
std::optional<std::int64_t> evaluated(Sym size, const Bindings& sizes);

/// A size for each dynamic dimension.
using Probe = std::vector<std::int64_t>;

struct Probes {
  std::vector<Probe> points;
  /// Those that would take too much memory or time.
  std::vector<Probe> left_out;
};

class Dimensions {
 public:
  explicit Dimensions(const Subject& subject);

  [[nodiscard]] std::size_t count() const { return dimensions_.size(); }
  [[nodiscard]] std::string name(std::size_t index) const { return dimensions_[index].size.text(); }
  [[nodiscard]] Bindings bind(const Probe& point) const;
  /// The sizes of the required inputs, of which any may be null. A size on which two of them disagree is left out.
  [[nodiscard]] Bindings measure(const Tensors& inputs) const;

  /// Where to begin, best first: the examples' sizes, then guesses.
  [[nodiscard]] std::vector<Probe> starts(const Tensors& examples) const;
  /// Each dimension at 1, at 2, near its size at `start`, and on both sides of the program's bounds on it.
  [[nodiscard]] Probes around(const Probe& start) const;
  /// How `points` differ from `start`: "batch=1,2 time=511,512".
  [[nodiscard]] std::string text(const std::vector<Probe>& points, const Probe& start) const;

 private:
  struct Dimension {
    Sym size;
    std::size_t input;
    std::optional<std::size_t> axis;  ///< none if the input is that integer
  };
  struct Cost {
    double largest = 0;  ///< tensor, in bytes
    double total = 0;
  };

  [[nodiscard]] static std::optional<std::int64_t> size_in(const Tensors& inputs, const Dimension& place);
  [[nodiscard]] Cost cost(const Probe& point) const;
  [[nodiscard]] Probe sides(Sym bound, const Probe& start, std::size_t index) const;

  const Subject& subject_;
  std::vector<Dimension> dimensions_;
  /// Every place at which one of them stands.
  std::vector<Dimension> places_;
};

}  // namespace opweave::impl

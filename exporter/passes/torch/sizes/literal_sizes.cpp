// Finds the numbers in a graph that may have been the size of a sliced tensor in the source code.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <regex>

#include "exporter/passes/torch/sizes/size_reads.hpp"

namespace opweave::impl {
namespace {

constexpr std::string_view from_literal =
    "the capture took a sliced tensor's size for a fixed number, and the code may read that size here";

/// A size that the capture fixed, though it follows an input's.
struct FixedSize {
  Sym recorded;
  Sym actual;
};

bool reads_a_size(std::string_view code) {
  return std::ranges::any_of(std::array{"size(", "shape", "len(", "numel("},
                             [&](std::string_view word) { return code.find(word) != std::string_view::npos; });
}

/// Whether the line of code has the number itself, as `y * 3` has, and `y.size(3)` has not.
bool spells(std::string_view code, double number) {
  static const std::regex numeral(R"((size\(|shape\[)-?\d+|\b(\d+(\.\d*)?([eE][-+]?\d+)?))");
  const std::cregex_iterator first(code.data(), code.data() + code.size(), numeral);
  return std::any_of(first, {}, [&](const std::cmatch& match) {
    double spelt = 0;
    return match[2].matched && std::from_chars(match[2].first, match[2].second, spelt).ec == std::errc() &&
           spelt == std::abs(number);
  });
}

/// Whether the code may have computed `number` from a size of `size`.
bool may_come_from(double number, double size, std::string_view code) {
  constexpr double no_end = 0x1p62;
  if (std::abs(number) >= no_end) return false;
  if (reads_a_size(code)) return number == size || !spells(code, number);
  // The line is that of the call if the code stands in a helper function, and there 2 is most often just 2.
  return number == size && size > 2 && !spells(code, number);
}

/// An axis or a layer's setting is a plain `int` in PyTorch's schemas, and a size is a `SymInt` or a `Scalar`.
bool may_be_size(const Parameter& parameter) {
  const bool is_setting =
      std::ranges::count(std::array<std::string_view, 5>{"stride", "padding", "dilation", "groups", "step"},
                         parameter.name) > 0;
  return !is_setting && (parameter.type.starts_with("SymInt") || parameter.name == "steps" ||
                         parameter.kind == Parameter::Kind::scalar || parameter.kind == Parameter::Kind::tensor ||
                         parameter.kind == Parameter::Kind::any);
}

class Search {
 public:
  Search(const Program& program, const Registry& registry, const Lowered& trial)
      : program_(program), registry_(registry), trial_(trial), live_(live_values(program)) {}

  std::vector<AmbiguousRead> run() {
    for (const SourceNode& node : program_.blocks.front().nodes) {
      if (!fixed_.empty()) find_uses(node);
      for_each_source(program_.arena->list(node.results), [&](SourceId id) { note_fixed_sizes(id); });
    }
    return found_;
  }

 private:
  [[nodiscard]] std::vector<FixedSize> fixed_sizes_of(SourceId id) const {
    std::vector<FixedSize> sizes;
    const RecordedDims recorded = program_.values[id].type.shape.value_or(RecordedDims{});
    const Dims actual = trial_.shapes[id].value_or(Dims{});
    for (std::size_t axis = 0; axis < recorded.size() && axis < actual.size(); ++axis) {
      const Sym size = recorded[axis].value_or(0);
      if (recorded[axis] && size.known() && !actual[axis].known()) sizes.push_back({size, actual[axis]});
    }
    return sizes;
  }

  void note_fixed_sizes(SourceId id) {
    for (const FixedSize& size : fixed_sizes_of(id)) {
      if (std::ranges::count(fixed_, size.actual, &FixedSize::actual) == 0) fixed_.push_back(size);
    }
  }

  void append_shape(SourceId id, Dims& sizes) const {
    std::ranges::copy(trial_.shapes[id].value_or(Dims{}), std::back_inserter(sizes));
  }

  void find_uses(const SourceNode& node) {
    bool is_live = false;
    bool is_clamped = false;
    Dims given;
    for_each_source(program_.arena->list(node.results), [&](SourceId id) {
      is_live = is_live || live_[id];
      is_clamped = is_clamped || !fixed_sizes_of(id).empty();
      append_shape(id, given);
    });
    const Record* record = registry_.declared(node.op);
    if (!is_live || record == nullptr) return;
    const std::string_view code = node.meta("code");
    Dims taken;
    for (const Argument& argument : node.arguments) {
      for_each_source(argument.value, [&](SourceId id) { append_shape(id, taken); });
    }
    const Schema& schema = registry_.schema(*record);
    const std::vector<Parameter>& parameters = schema.parameters;
    for (std::size_t i = 0; i < node.arguments.size(); ++i) {
      const Argument& argument = node.arguments[i];
      const std::size_t position =
          argument.name.empty() ? i : schema.index_of(argument.name).value_or(parameters.size());
      if (position >= parameters.size() || !may_be_size(parameters[position])) continue;
      const bool is_bound = parameters[position].name == "end";
      const bool is_start = parameters[position].name == "start";
      for_each_leaf(argument.value, [&](const Datum& leaf) {
        if (is_start && same(leaf, int_datum(0))) return;  // as for the colon in x[:, n]
        for (const auto& [recorded, actual] : fixed_) {
          // The 1 of x[:, :1] differs only for an empty input. That is worth a check only beside the tensor itself.
          if (recorded == 1 && actual.highest() <= 1 && std::ranges::count(taken, actual) == 0) continue;
          // A second slice with the same limit, as of a mask, is clamped by its own tensor.
          if (is_bound && (std::ranges::count(given, actual) > 0 || (is_clamped && !reads_a_size(code)))) continue;
          if (is_literal(leaf) && may_come_from(real_value(leaf), static_cast<double>(recorded.value()), code))
            found_.push_back({recorded, actual, true, node.location(), from_literal});
        }
      });
    }
  }

  const Program& program_;
  const Registry& registry_;
  const Lowered& trial_;
  std::vector<bool> live_;
  std::vector<FixedSize> fixed_;
  std::vector<AmbiguousRead> found_;
};

}  // namespace

std::vector<AmbiguousRead> literal_sizes(const Program& program, const Registry& registry, const Lowered& trial) {
  return Search(program, registry, trial).run();
}

}  // namespace opweave::impl

// Whether a finished model keeps to its target, and its integers fit a toolchain that keeps only some of their bits.
#include <algorithm>
#include <cmath>

#include "exporter/passes/common/passes.hpp"
#include "ir/legality/conformance.hpp"
#include "ir/onnx/operands.hpp"
#include "ir/onnx/traits.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Such a toolchain cannot hold a tensor with too many elements either, so dynamic sizes count as modest.
constexpr double dynamic_size = 1 << 15;

double magnitude(Sym size) { return size.known() ? std::abs(static_cast<double>(size.value())) : dynamic_size; }

/// No less than the number of elements, and so than any position.
double count_of(const Value& value) {
  if (!value.type.dims) return dynamic_size;
  double count = 1;
  for (const Sym size : *value.type.dims) count *= size.known() ? magnitude(size) : 1;
  return static_sizes(*value.type.dims) ? count : std::max(count, dynamic_size);
}

double largest_of(DType dtype) { return dtype == boolean ? 1 : std::ldexp(1.0, (8 * bytes_of(dtype)) - 1); }

/// An upper bound on the magnitude of each integer in a model.
class Bounds {
 public:
  explicit Bounds(const Model& model) : bounds_(model.values.size(), -1) {
    for_each_node(model.main(), [&](const Node& node) {
      if (has_trait(node, Trait::indexed)) bound_index(node.inputs[1], count_of(*node.inputs[0]));
    });
    for_each_node(model.main(), [&](const Node& node) {
      for (std::size_t i = 0; i < node.outputs.size(); ++i) {
        const Value* output = node.outputs[i];
        if (!is_integer(output->type.dtype) || bounds_[output->id] >= 0 || output->sizes) continue;
        bounds_[output->id] = std::min(result_of(node, i), largest_of(output->type.dtype) * 2);
      }
    });
  }

  double of(const Value* value) {
    if (value == nullptr) return 0;
    double& bound = bounds_[value->id];
    if (bound >= 0) return bound;
    const DType dtype = value->type.dtype;
    if (is_floating(dtype)) return std::numeric_limits<double>::infinity();
    bound = 0;
    if (value->is_constant()) {
      for (const double element : value->data->reals()) bound = std::max(bound, std::abs(element));
    } else if (value->sizes) {
      for (const Sym size : *value->sizes) bound = std::max(bound, magnitude(size));
    } else {
      bound = largest_of(dtype) * (is_unsigned(dtype) ? 2 : 1);
    }
    return bound;
  }

 private:
  /// An index out of range fails the run, which bounds it and whatever it is a rearrangement or a shift of.
  void bound_index(const Value* index, double bound) {
    while (!index->is_constant() && bounds_[index->id] < 0) {
      bounds_[index->id] = bound;
      const Node* node = index->producer;
      if (node == nullptr) return;
      if ((node->is("Add") || node->is("Sub")) && node->inputs[1]->is_constant()) {
        bound += of(node->inputs[1]);
      } else if (!is_reshape(*node) && !node->is("Expand") && !node->is("Transpose")) {
        return;
      }
      index = node->inputs[0];
    }
  }

  double result_of(const Node& node, std::size_t output) {
    const std::string_view op = node.domain.empty() ? std::string_view(node.op) : "";
    const auto in = [&](std::size_t index) { return of(node.input(index)); };
    if (among(op, "ArgMax ArgMin NonMaxSuppression NonZero Shape Size") ||
        (output > 0 && among(op, "MaxPool TopK Unique"))) {
      return count_of(*node.inputs[0]);
    }
    if (among(op, "Concat Max Min Range")) {
      double most = 0;
      for (const Value* input : node.inputs) most = std::max(most, of(input));
      return most;
    }
    if (op == "Where") return std::max(in(1), in(2));
    if (among(op, "Pad Scatter")) return std::max(in(0), in(2));
    if (among(op, "ScatterElements ScatterND") && text_of(node, "reduction", "none") != "mul") {
      return in(0) + (in(2) * (text_of(node, "reduction", "none") == "add" ? count_of(*node.inputs[2]) : 1));
    }
    if (op == "Clip" && node.input(1) != nullptr && node.input(2) != nullptr) return std::max(in(1), in(2));
    if (has_trait(op, Trait::selects_elements) ||
        among(op, "Abs Cast CastLike Div Neg ReduceMax ReduceMin Relu TopK Unique")) {
      return in(0);
    }
    if (among(op, "EyeLike Sign")) return 1;
    if (op == "OneHot") return in(2);
    if (op == "Mod") return in(1);
    if (among(op, "Add Sub")) return in(0) + in(1);
    if (among(op, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor")) return 2 * std::max({in(0), in(1), 1.0});
    if (op == "Mul") return in(0) == 0 || in(1) == 0 ? 0 : in(0) * in(1);
    if (among(op, "CumSum ReduceL1 ReduceSum")) return in(0) * count_of(*node.inputs[0]);
    if (op == "MatMul") return in(0) * in(1) * count_of(*node.inputs[0]);
    return std::numeric_limits<double>::infinity();
  }

  std::vector<double> bounds_;  ///< by value; negative until it is known
};

std::optional<Problem> check_integer_range(const Model& model, const Profile& profile) {
  const int bits = profile.integer_bits;
  if (bits == 0) return std::nullopt;
  Bounds bounds(model);
  const auto is_large = [&](const Value* value) {
    return value != nullptr && is_integer(value->type.dtype) && 8 * bytes_of(value->type.dtype) > bits &&
           bounds.of(value) > std::ldexp(1.0, bits - 1);
  };
  std::optional<Problem> warning;
  const auto warn = [&](const std::string& where, const Node* node) {
    if (warning) return;
    warning = {.id = Diagnostic::profile_violation,
               .severity = Severity::warning,
               .message = cat(profile.name, " keeps only ", bits, " bits of an integer, and ", where,
                              " may hold larger values, for which its results would be wrong"),
               .next_steps = {cat("make sure that the model's integers stay below 2^", bits - 1, " in magnitude")}};
    if (node != nullptr && node->origin != nullptr) {
      warning->location = {.node = node->origin->name, .module_path = node->origin->module_path};
    }
  };
  for_each_node(model.main(), [&](const Node& node) {
    if (node.domain.empty() && (has_trait(node.op, Trait::selects_elements) || among(node.op, "If Shape Size"))) return;
    // A Loop's first input is a limit on its iterations.
    const auto inputs = std::span(node.inputs).subspan(node.is("Loop") ? 1 : 0);
    if (std::ranges::any_of(inputs, is_large) || std::ranges::any_of(node.outputs, is_large)) {
      warn(cat("a ", node.op, " of int64"), &node);
    }
  });
  for (std::size_t i = 0; i < model.main().outputs.size(); ++i) {
    const Value* output = model.main().outputs[i];
    if (is_large(output)) warn(cat("the output ", model.output_names.at(i)), output->producer);
  }
  return warning;
}

}  // namespace

bool check_legality(Model& model, PassContext& cx) {
  cx.target.check_model(model);
  if (const auto warning = check_integer_range(model, cx.target.profile())) cx.problems.push_back(*warning);
  return false;
}

}  // namespace opweave::impl

// A trace holds a size that Python took as a plain number, as with len(x), like any other constant.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <map>
#include <opweave/reader.hpp>

namespace opweave::torchscript {

/// Marks the constants that stand where a size could have stood. The rules of those marks see which sizes are dynamic.
class TracedNumbers {
 public:
  explicit TracedNumbers(Reader& reader) : reader_(reader) {}

  /// An input, and the shape that it was traced with. A scripted file has none, and gets no marks.
  void add_input(const Arg& input, const Args& shape) { inputs_.emplace_back(Args{input, shape}); }
  /// After the inputs.
  void start();
  /// Before `operation`, which was made from `node`, is added.
  void examine(torch::jit::Node& node, const Operation& operation);

 private:
  void mark(const Operation& operation, const char* op, const Args& arguments);
  void follow_reductions(torch::jit::Node& node, const Operation& operation);

  Reader& reader_;
  Args inputs_;
  /// For a tensor that is computed from a reduction: the input and the result of the last one.
  std::map<const torch::jit::Value*, Args> reduced_;
};

}  // namespace opweave::torchscript

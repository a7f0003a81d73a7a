// A loaded TorchScript file: its code, and its attributes and constants as the source program's.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <map>
#include <opweave/reader.hpp>

namespace opweave::torchscript {

/// Stops the export for one that ONNX lacks. A quantized dtype gives that of its integers.
DType dtype_of(c10::ScalarType type);

class Archive {
 public:
  /// Only a `trusted` file may run code of its own as it loads.
  Archive(Reader& reader, bool trusted);

  /// A call of the module: its hooks and the method `forward`, with all calls inlined. Its first input is the module.
  [[nodiscard]] torch::jit::Graph& graph() const { return *graph_; }
  [[nodiscard]] const c10::IValue& module() const { return module_; }
  [[nodiscard]] const std::vector<c10::Argument>& parameters() const { return parameters_; }
  /// What a traced module was called with, without the elements. None for a scripted one.
  [[nodiscard]] c10::IValue example(std::size_t index) const {
    return index < examples_.size() ? examples_[index] : c10::IValue();
  }

  /// Tensors become weights, Python's tuples lists, and packed weights lists of their parts.
  Arg constant(const c10::IValue& value, const std::string& name);
  /// A weight of its own, even if another attribute is the same tensor.
  Arg new_weight(const at::Tensor& tensor, const std::string& name);
  /// Adds a node that the graph only implies, and returns its result.
  Arg imply(const std::string& op, const Args& arguments);

 private:
  Arg weight(const at::Tensor& tensor, const std::string& name);
  Arg packed(const c10::IValue& object, const std::string& name);
  Arg packed_table(const c10::IValue& object, const std::string& name);
  Arg packed_cell(const c10::IValue& object, const std::string& name);

  Reader& reader_;
  c10::IValue module_;
  std::shared_ptr<torch::jit::Graph> graph_;
  std::vector<c10::Argument> parameters_;
  std::vector<c10::IValue> examples_;
  std::map<const void*, std::pair<c10::Storage, StorageId>> storages_;
  std::map<const void*, std::pair<at::Tensor, Arg>> weights_;
  std::map<const void*, std::pair<c10::IValue, Arg>> objects_;
  std::size_t implied_ = 0;
};

}  // namespace opweave::torchscript

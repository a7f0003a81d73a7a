// What a model is run on, and what it should give.
#pragma once

#include <opweave/report.hpp>

#include "exporter/verify/npz.hpp"
#include "exporter/verify/subject.hpp"

namespace opweave::impl {

/// What a run should give.
struct Expected {
  /// The program's own results in order, with each sequence's tensors in its place.
  std::optional<Tensors> flat;
  /// How many of the model's first outputs those make.
  std::size_t flat_outputs = 0;
  /// Further ones, by the output's position.
  std::map<std::size_t, Tensors> outputs;
  /// Perhaps inner values.
  Arrays others;

  [[nodiscard]] bool has_outputs() const { return flat || !outputs.empty(); }
  /// By output. `computed` tells where one sequence ends and the next begins. Throws ExportError.
  [[nodiscard]] Outputs beside(const Outputs& computed, const Subject& subject) const;
};

struct DataSet {
  std::string label;  ///< such as "run 1: ", or empty
  Arrays inputs;      ///< by the ONNX model's names, in its dtypes
  Expected expected;
};

/// Reads an .npz file. Throws an ExportError of the kind `id`, which begins "cannot PURPOSE with FILE".
Arrays load_arrays(const std::filesystem::path& file, Diagnostic id, std::string_view purpose);

/// By the number in the `run0_` in front of each name, which is taken off. Only the report's ports are read.
std::map<std::size_t, Arrays> runs_in(const Arrays& arrays, const Report& report);

/// Data of another width of the same kind is converted, since numpy and the options both change widths.
inline bool is_same_kind(DType a, DType b) {
  return is_floating(a) == is_floating(b) && is_integer(a) == is_integer(b);
}

/// Arrays are named after an input or output, or `in0` and `out0`; each may have `run0_` in front. Throws ExportError.
std::vector<DataSet> data_sets_in(const std::filesystem::path& file, const Subject& subject, const Report& report);

/// Whether a tensor has the rank and the sizes of `type`, as far as `sizes` tells them.
bool fits(const Tensor& tensor, const Type& type, const Bindings& sizes = {});

}  // namespace opweave::impl

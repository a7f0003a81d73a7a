// What a model is run on, and what it should give.
#pragma once

#include <map>
#include <opweave/report.hpp>

#include "source/program.hpp"
#include "verify/npz.hpp"

namespace opweave::core {

struct DataSet {
  std::string label;  ///< "run 1: ", or empty if it is the only one
  Arrays inputs;      ///< by the ONNX model's names, in its dtypes
  Arrays outputs;
  Arrays others;  ///< perhaps inner values
};

// Both take the interface from `report`, and throw Stop.

/// Arrays are named after an input or output, or `in0` and `out0`; each may have `run0_` in front.
std::vector<DataSet> data_sets_in(const Arrays& arrays, const Program& program, const Report& report);
/// The program's example inputs, repeated or cut short where the model fixes another size.
DataSet example_data(const Program& program, const Report& report);

/// Whether a tensor has the rank and the fixed sizes that a port declares.
bool fits(const Tensor& tensor, const Port& port);

}  // namespace opweave::core

// Builds ONNX graphs for the tests of inference, evaluation and the optimizer.
#pragma once

#include <gtest/gtest.h>

#include "ir/builder/builder.hpp"
#include "support/text.hpp"

namespace opweave::impl {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

class GraphFixture {
 public:
  explicit GraphFixture(int opset = 18, const Config& config = {.profile = "onnx"})
      : model{.symbols = std::make_shared<Symbols>()},
        target(opset, load_profile(config, {})),
        builder(model, target) {}

  Sym symbol(std::string name, std::int64_t lowest = 0) { return model.symbols->symbol(std::move(name), lowest); }
  Value* input(Dims dims, DType dtype = f32) { return builder.input({dtype, std::move(dims)}); }
  Value* op(std::string name, std::vector<Value*> inputs, std::vector<Attribute> attributes = {}) {
    return builder.op(std::move(name), std::move(inputs), std::move(attributes));
  }

  Value* ints(const Integers& values) { return ints({std::ssize(values)}, values); }
  Value* ints(Shape shape, const Integers& values, DType dtype = i64) {
    return builder.constant(tensor_of_integers(dtype, std::move(shape), values));
  }
  Value* reals(Shape shape, const Reals& values, DType dtype = f32) {
    return builder.constant(tensor_of_reals(dtype, std::move(shape), values));
  }
  /// A named constant that holds `first`, `first` + 1 and so on.
  Value* weight(std::string name, const Shape& shape, double first = 1) {
    Reals values(product({shape.begin(), shape.end()}).value());
    for (double& value : values) value = first++;
    return model.add_constant(tensor_of_reals(f32, shape, values), std::move(name));
  }

  Model model;
  Target target;
  Builder builder;
};

inline Attribute attribute(std::string name, std::int64_t value) { return {std::move(name), value}; }

}  // namespace opweave::impl

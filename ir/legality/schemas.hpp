// ONNX's own operators, loaded one version at a time.
#pragma once

#include <span>

#include "ir/legality/target.hpp"

namespace opweave::impl {

/// A row of the table that the build generates.
struct SchemaRow {
  std::string_view op;
  int since;
  onnx::OpSchema (*make)();
};

/// All versions of one operator.
class Versions {
 public:
  /// Empty if ONNX has no such operator.
  explicit Versions(std::string_view op);

  [[nodiscard]] bool empty() const { return rows_.empty(); }
  /// Null if the operator comes later or is withdrawn.
  const OperatorSchema* at(int opset);
  /// The schema at the closest opset that has one, the later of two.
  const OperatorSchema* nearest(int opset);

 private:
  struct Loaded {
    std::shared_ptr<const onnx::OpSchema> definition;
    OperatorSchema schema;
  };

  std::span<const SchemaRow> rows_;
  std::vector<std::unique_ptr<Loaded>> loaded_;
};

/// The names of ONNX's own operators.
std::vector<std::string> operator_names();

/// "Erf", or "com.microsoft::Gelu".
std::string qualified_name(std::string_view domain, std::string_view op);

}  // namespace opweave::impl

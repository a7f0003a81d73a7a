// Holds each rule's result against the type that the program recorded, and adopts the sizes that PyTorch proved.
#pragma once

#include "graph/builder.hpp"
#include "source/program.hpp"

namespace opweave::core {

class RecordedSizes {
 public:
  RecordedSizes(Builder& builder, Bindings bindings) : builder_(builder), bindings_(std::move(bindings)) {}

  /// Returns `result`, or an equal of which more is known. Throws Fault if it contradicts `recorded`.
  Datum adopt(const RecordedType& recorded, const Datum& result);
  /// Something of the recorded type, to go on with after a refusal. None if too little is recorded.
  std::optional<Datum> placeholder(const RecordedType& recorded);
  /// The type in the graph's own sizes, with none for those that the graph in hand cannot compute.
  [[nodiscard]] RecordedType translate(RecordedType recorded) const;

 private:
  [[nodiscard]] std::optional<Sym> translate(const std::optional<Sym>& recorded) const;
  Sym adopt_size(const std::optional<Sym>& recorded, Sym own);
  void adopt_tensor(const RecordedType& recorded, const Datum& result);

  Builder& builder_;
  Bindings bindings_;
};

}  // namespace opweave::core

// Holds each rule's result against the type that the program recorded. A recorded size never replaces one that the
// result has of itself: it is only what the capture assumed.
#pragma once

#include "ir/builder/builder.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

class RecordedSizes {
 public:
  RecordedSizes(Builder& builder, const Program& program)
      : builder_(builder), program_(program), bindings_(program.bindings) {}

  /// Returns `result`, or an equal of which more is known. Throws PluginError if it contradicts the type recorded for
  /// `id`. With `fill_in`, a size that inference could not find is the recorded one.
  Datum adopt(SourceId id, const Datum& result, bool fill_in);
  /// Something of the recorded type, to go on with after a refusal. None if too little is recorded.
  std::optional<Datum> placeholder(const RecordedType& recorded);
  /// The type in the graph's own sizes, with none for those that the current graph cannot compute.
  [[nodiscard]] RecordedType translate(RecordedType recorded) const;
  /// Each recorded size of `id` that the graph can compute, with the size that `result` truly has there.
  [[nodiscard]] std::vector<std::pair<Sym, Sym>> recorded_and_true(SourceId id, const Datum& result) const;
  /// `formula` for a user to read, where a size from the data is named after its value. None if one has no name.
  [[nodiscard]] std::optional<std::string> text_of(const Formula& formula) const;

 private:
  [[nodiscard]] std::optional<Sym> translate(const std::optional<Sym>& recorded) const;
  Sym adopt_size(const std::optional<Sym>& recorded, Sym own, bool fill_in, const std::string& name);
  Datum adopt(const RecordedType& recorded, const std::string& name, const Datum& result, bool fill_in);
  void adopt_tensor(const RecordedType& recorded, const std::string& name, const Datum& result, bool fill_in);

  Builder& builder_;
  const Program& program_;
  Bindings bindings_;
  Bindings names_;  ///< for each symbol without a name, one with a name
};

}  // namespace opweave::impl

// The model's inputs and outputs.
#pragma once

#include <set>

#include "core/dispatch/dispatcher.hpp"

namespace opweave::impl {

class Interface {
 public:
  explicit Interface(Dispatcher& dispatcher)
      : dispatcher_(dispatcher), program_(dispatcher.program), builder_(dispatcher.builder) {}

  /// Adds the program's inputs and state with the checks of their sizes, and sets their `values`.
  void add_inputs(std::vector<std::optional<Datum>>& values);
  /// Makes a weight an input that defaults to its value, unless it is one already.
  void add_weight(SourceId id, std::vector<std::optional<Datum>>& values);
  /// A list or a dict gives one output for each item.
  void add_output(const std::string& name, const Datum& datum);
  /// `value` is the next value of the input or state `target`.
  void add_update(SourceId target, const Datum& value);
  [[nodiscard]] const std::string& name_of(SourceId input) const { return inputs_.at(input)->name; }

 private:
  Value* add_input(SourceId id, const std::string& name, Type type);
  Datum integer_input(Value* value, const std::optional<Sym>& size);
  std::string unique(std::string name);
  void note_pairs(const Datum& datum, const std::string& name);

  Dispatcher& dispatcher_;
  const Program& program_;
  Builder& builder_;
  std::set<std::string> names_;
  std::map<SourceId, Value*> inputs_;
};

/// `value` as a rule gets it.
inline Datum as_recorded(const Value* value, const RecordedType& type) {
  return handle(is_complex(type.dtype) ? OPW_COMPLEX_TENSOR : type.kind, value->id);
}

}  // namespace opweave::impl

// The attributes of a module that its code changes, and what of that outlives a call.
#pragma once

#include <set>

#include "archive.hpp"

namespace opweave::torchscript {

struct Attribute {
  /// The object and the slot in it. A submodule may have several names.
  std::pair<const void*, std::size_t> place;
  c10::IValue value;  ///< as it was saved
  std::string name;
  c10::TypePtr type;
};

/// A tensor or a number that a call leaves for the next becomes state. Anything else must end as it began.
class ModuleAttributes {
 public:
  ModuleAttributes(Reader& reader, Archive& archive) : reader_(reader), archive_(archive) {}

  /// These two go before and after the graph's nodes.
  void declare();
  void finish();

  /// What a GetAttr or SetAttr names, if its owner is part of the module.
  [[nodiscard]] std::optional<Attribute> named_by(torch::jit::Node& node) const;
  /// None for one that never changes.
  std::optional<Arg> read(const Attribute& attribute);
  void assign(const Attribute& attribute, const Arg& value);

 private:
  using Place = decltype(Attribute::place);

  struct Variable {
    Attribute attribute;
    bool assigned = false;
    bool inherited = false;  ///< a call may read it before assigning to it
    Arg cell;                ///< a list of one item, which is its value; none if it never changes
    Arg state;               ///< the weight that it starts as, if it is carried from call to call
  };

  void survey(torch::jit::Block& block, std::set<Place>& assigned);
  Variable& variable(const Attribute& attribute);
  Arg writable(const c10::IValue& value, const std::string& name);

  Reader& reader_;
  Archive& archive_;
  std::vector<Variable> variables_;
  std::map<Place, std::size_t> index_;
  std::map<const void*, Arg> containers_;
  bool writes_containers_ = false;
};

}  // namespace opweave::torchscript
